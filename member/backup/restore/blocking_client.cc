#include "member/backup/restore/blocking_client.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <grpc/support/log.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include "member/common/api/auth.pb.h"
#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/common/net/url.h"

namespace quorate::restore {
namespace {

// etcd begins a snapshot only once it has committed its backend.
constexpr Duration kStreamTimeout = std::chrono::minutes(1);

// By default gRPC writes to standard error, and blocks if nobody reads that.
void RelayGrpcLog(gpr_log_func_args* line) { LogWarning("grpc reports message={}", line->message); }

// One call, with one operation in progress at a time.
class BlockingCall {
 public:
  explicit BlockingCall(Duration timeout) : timeout_(timeout) {}
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall() {
    queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) continue;
  }

  // Returns whether the operation succeeded. A timeout cancels the call.
  bool Await() {
    const gpr_timespec deadline = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                               gpr_time_from_nanos(timeout_.count(), GPR_TIMESPAN));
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
  const Duration timeout_;
};

absl::Status Decode(const grpc::ByteBuffer& buffer, google::protobuf::MessageLite& message) {
  grpc::Slice bytes;
  if (buffer.DumpToSingleSlice(&bytes).ok() &&
      message.ParseFromArray(bytes.begin(), static_cast<int>(bytes.size()))) {
    return absl::OkStatus();
  }
  return absl::InternalError("the reply is not a " + message.GetTypeName());
}

std::string GrpcTarget(const BlockingClient::Options& options) {
  const std::string& path = options.socket_path;
  if (path.empty()) return "dns:///" + options.address;
  return (path.starts_with('/') ? "unix://" : "unix:") +
         absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}});
}

}  // namespace

absl::StatusOr<BlockingClient::Options> BlockingClient::OptionsFor(const std::string& endpoint,
                                                                   client::Credentials credentials,
                                                                   bool tls) {
  // Checked first, because the other errors quote the endpoint.
  if (endpoint.find('@') != std::string::npos) {
    return absl::InvalidArgumentError("an endpoint of etcd may not hold a user or a password");
  }
  tls = tls || !credentials.ca.empty() || !credentials.certificate.empty();
  QUORATE_ASSIGN_OR_RETURN(const net::Url url,
                           net::Url::ParseEndpoint(StdView(absl::StripSuffix(endpoint, "/")), tls));
  if (credentials.certificate.empty() != credentials.key.empty()) {
    return absl::InvalidArgumentError("a client certificate for etcd needs both it and its key");
  }
  return Options{.address = url.Authority(),
                 .tls = url.tls,
                 .credentials = std::move(credentials),
                 .name = url.is_unix() && url.tls ? url.host : "",
                 .socket_path = url.socket_path};
}

BlockingClient::BlockingClient(Options options) : stop_(std::move(options.stop)) {
  gpr_set_log_function(RelayGrpcLog);
  grpc::ChannelArguments arguments;
  if (!options.name.empty()) arguments.SetSslTargetNameOverride(options.name);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new attempt must open a new connection, and not inherit an earlier attempt's backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(-1);
  const grpc::SslCredentialsOptions tls{.pem_root_certs = options.credentials.ca,
                                        .pem_private_key = options.credentials.key,
                                        .pem_cert_chain = options.credentials.certificate};
  channel_ = grpc::CreateCustomChannel(
      GrpcTarget(options),
      options.tls ? grpc::SslCredentials(tls) : grpc::InsecureChannelCredentials(), arguments);
}

absl::Status BlockingClient::LogIn(const std::string& user, const std::string& password) {
  etcdserverpb::AuthenticateRequest login;
  login.set_name(user);
  login.set_password(password);
  etcdserverpb::AuthenticateResponse logged_in;
  const absl::Status status = Call("/etcdserverpb.Auth/Authenticate", login, logged_in);
  token_ = logged_in.token();
  return status == errors::AuthNotEnabled() ? absl::OkStatus() : status;
}

absl::Status BlockingClient::Call(const char* path, const google::protobuf::MessageLite& request,
                                  google::protobuf::MessageLite& response, Duration timeout) const {
  return Exchange(path, request, response, absl::OkStatus, timeout);
}

absl::Status BlockingClient::Stream(const char* path, const google::protobuf::MessageLite& request,
                                    google::protobuf::MessageLite& response,
                                    absl::FunctionRef<absl::Status()> on_message) const {
  return Exchange(path, request, response, on_message, kStreamTimeout);
}

absl::Status BlockingClient::Exchange(const char* path,
                                      const google::protobuf::MessageLite& request,
                                      google::protobuf::MessageLite& response,
                                      absl::FunctionRef<absl::Status()> on_message,
                                      Duration timeout) const {
  BlockingCall call(timeout);
  if (!token_.empty()) call.context.AddMetadata("token", token_);
  const auto stream = grpc::GenericStub(channel_).PrepareCall(&call.context, path, &call.queue);
  const std::stop_callback on_stop(stop_, [&] { call.context.TryCancel(); });
  const grpc::Slice bytes(request.SerializeAsString());
  absl::Status handled;
  stream->StartCall(&call);
  if (call.Await()) {
    stream->WriteLast(grpc::ByteBuffer(&bytes, 1), {}, &call);
    call.Await();
    for (grpc::ByteBuffer buffer; handled.ok();) {
      stream->Read(&buffer, &call);
      if (!call.Await()) break;
      handled = Decode(buffer, response);
      if (handled.ok()) handled = on_message();
    }
  }
  if (!handled.ok()) call.context.TryCancel();
  grpc::Status status;
  stream->Finish(&status, &call);
  call.Await();
  QUORATE_RETURN_IF_ERROR(handled);
  if (call.timed_out) return absl::DeadlineExceededError("it does not answer");
  // The two libraries use the same numbers for their codes.
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace quorate::restore
