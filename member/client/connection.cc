#include "member/client/connection.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

namespace quorate::client {
namespace {

// The completion queue's tag, which owns it from the start of the call to its end.
struct PendingCall {
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer response;
  grpc::Status status;
  Reply<std::string> reply;
};

absl::StatusOr<std::string> Outcome(const PendingCall& call) {
  if (!call.status.ok()) {
    // The two libraries number their codes alike.
    return absl::Status(static_cast<absl::StatusCode>(call.status.error_code()),
                        call.status.error_message());
  }
  grpc::Slice bytes;
  if (!call.response.DumpToSingleSlice(&bytes).ok()) {
    return absl::InternalError("the member sent no reply");
  }
  return std::string(bytes.begin(), bytes.end());
}

void FinishCalls(grpc::CompletionQueue* queue) {
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) {
    const std::unique_ptr<PendingCall> call(static_cast<PendingCall*>(tag));
    call->reply(Outcome(*call));
  }
}

std::string Target(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.address.find(':') != std::string::npos;
  return ipv6 ? fmt::format("ipv6:[{}]:{}", endpoint.address, endpoint.port)
              : fmt::format("ipv4:{}:{}", endpoint.address, endpoint.port);
}

}  // namespace

Dispatcher::Dispatcher()
    : queue_(std::make_unique<grpc::CompletionQueue>()), thread_(FinishCalls, queue_.get()) {}

Dispatcher::~Dispatcher() {
  queue_->Shutdown();
  thread_.join();
}

Connection::Connection(Dispatcher& dispatcher, const Endpoint& endpoint,
                       const Credentials& credentials)
    : queue_(dispatcher.queue_.get()) {
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(endpoint.name);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new connection must dial anew, and not inherit an old one's socket or its pause.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const grpc::SslCredentialsOptions tls{.pem_root_certs = credentials.authority,
                                        .pem_private_key = credentials.key,
                                        .pem_cert_chain = credentials.certificate};
  channel_ = grpc::CreateCustomChannel(Target(endpoint), grpc::SslCredentials(tls), arguments);
}

void Connection::Send(const char* path, const std::string& request, Duration deadline,
                      Reply<std::string> reply) const {
  auto* call = new PendingCall{.reply = std::move(reply)};
  // On the monotonic clock, so that a jump of the wall clock does not move the deadline.
  call->context.set_deadline(gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                          gpr_time_from_nanos(deadline.count(), GPR_TIMESPAN)));
  const grpc::Slice bytes(request);
  call->reader = grpc::GenericStub(channel_).PrepareUnaryCall(&call->context, path,
                                                              grpc::ByteBuffer(&bytes, 1), queue_);
  call->reader->StartCall();
  call->reader->Finish(&call->response, &call->status, call);
}

}  // namespace quorate::client
