#include "member/backup/restore/remote.h"

#include <grpc/support/log.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include "member/common/base/log.h"

namespace quorate::restore {
namespace {

constexpr Duration kCallPatience = std::chrono::seconds(5);
// etcd begins a snapshot only once it has committed its backend.
constexpr Duration kStreamPatience = std::chrono::minutes(1);

// gRPC would write to standard error itself, and wait for its reader.
void RelayGrpcLog(gpr_log_func_args* line) { LogWarning("grpc reports message={}", line->message); }

// One call, with one operation under way at a time.
class BlockingCall {
 public:
  explicit BlockingCall(Duration patience) : patience_(patience) {}
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall() {
    queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) continue;
  }

  // Whether the operation succeeded. One that takes too long cancels the call.
  bool Await() {
    const gpr_timespec deadline = gpr_time_add(
        gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(patience_.count(), GPR_TIMESPAN));
    void* tag = nullptr;
    bool ok = false;
    if (queue.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) return ok;
    timed_out = true;
    context.TryCancel();
    queue.Next(&tag, &ok);
    return false;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  bool timed_out = false;

 private:
  const Duration patience_;
};

absl::Status Decode(const grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message) {
  grpc::Slice bytes;
  if (buffer.DumpToSingleSlice(&bytes).ok() &&
      message.ParseFromArray(bytes.begin(), static_cast<int>(bytes.size()))) {
    return absl::OkStatus();
  }
  return absl::InternalError("the reply is not a " + message.GetTypeName());
}

}  // namespace

Remote::Remote(Options options) : stop_(std::move(options.stop)) {
  gpr_set_log_function(RelayGrpcLog);
  grpc::ChannelArguments arguments;
  if (!options.name.empty()) arguments.SetSslTargetNameOverride(options.name);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new attempt must dial anew, and not inherit an old one's pause.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  const grpc::SslCredentialsOptions tls{.pem_root_certs = options.credentials.ca,
                                        .pem_private_key = options.credentials.key,
                                        .pem_cert_chain = options.credentials.certificate};
  channel_ = grpc::CreateCustomChannel(
      "dns:///" + options.address,
      options.tls ? grpc::SslCredentials(tls) : grpc::InsecureChannelCredentials(), arguments);
}

absl::Status Remote::Call(const char* path, const google::protobuf::MessageLite& request,
                          google::protobuf::MessageLite& response) const {
  return Exchange(path, request, response, absl::OkStatus, kCallPatience);
}

absl::Status Remote::Stream(const char* path, const google::protobuf::MessageLite& request,
                            google::protobuf::MessageLite& response,
                            absl::FunctionRef<absl::Status()> take) const {
  return Exchange(path, request, response, take, kStreamPatience);
}

absl::Status Remote::Exchange(const char* path, const google::protobuf::MessageLite& request,
                              google::protobuf::MessageLite& response,
                              absl::FunctionRef<absl::Status()> take, Duration patience) const {
  BlockingCall call(patience);
  if (!token_.empty()) call.context.AddMetadata("token", token_);
  const auto stream = grpc::GenericStub(channel_).PrepareCall(&call.context, path, &call.queue);
  const std::stop_callback on_stop(stop_, [&] { call.context.TryCancel(); });
  const grpc::Slice bytes(request.SerializeAsString());
  absl::Status taken;
  stream->StartCall(&call);
  if (call.Await()) {
    stream->WriteLast(grpc::ByteBuffer(&bytes, 1), {}, &call);
    call.Await();
    for (grpc::ByteBuffer buffer; taken.ok();) {
      stream->Read(&buffer, &call);
      if (!call.Await()) break;
      taken = Decode(buffer, response);
      if (taken.ok()) taken = take();
    }
  }
  if (!taken.ok()) call.context.TryCancel();
  grpc::Status status;
  stream->Finish(&status, &call);
  call.Await();
  QUORATE_RETURN_IF_ERROR(taken);
  if (call.timed_out) return absl::DeadlineExceededError("it does not answer");
  // The two libraries number their codes alike.
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace quorate::restore
