#include "member/common/rpc/call.h"

#include <limits>

#include "member/common/base/check.h"

namespace quorate::rpc {

void Call::Succeed(google::protobuf::Message& response) {
  MarkAnswered();
  SendResponse(response);
}

void Call::SucceedEncoded(const google::protobuf::Message& type, Pieces response) {
  MarkAnswered();
  SendEncoded(type, std::move(response));
}

void Call::Fail(const absl::Status& status) {
  QUORATE_CHECK(!status.ok(), "a call without a response would look successful");
  MarkAnswered();
  SendError(status);
}

// Otherwise a client could be told that a write failed, although the write then took effect.
void Call::MarkAnswered() {
  QUORATE_CHECK(!answered_, "a call is answered twice");
  answered_ = true;
}

absl::Status CheckResponseSize(size_t bytes) {
  if (bytes <= std::numeric_limits<int32_t>::max()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "grpc: the response is over 2 GiB, so it cannot be sent; any writes in the request took "
      "effect; read fewer keys at a time");
}

std::unique_ptr<google::protobuf::Message> TakeContents(google::protobuf::Message& message) {
  std::unique_ptr<google::protobuf::Message> taken(message.New());
  message.GetReflection()->Swap(taken.get(), &message);
  return taken;
}

}  // namespace quorate::rpc
