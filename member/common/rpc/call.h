#pragma once

#include <google/protobuf/message.h>

#include <memory>

#include "member/common/base/pieces.h"
#include "member/common/base/status.h"

namespace quorate::rpc {

// One unary call, over gRPC or the JSON gateway. Answer it at most once. The response is
// dropped if the client has disconnected.
class Call {
 public:
  virtual ~Call() = default;

  // Call it only before the method's handler returns: the request's bytes are not kept.
  virtual absl::Status Decode(google::protobuf::Message& request) = 0;
  // It may move the contents out of `response`.
  void Succeed(google::protobuf::Message& response);
  // `response` is a message of the same type as `type`, in protobuf's wire format.
  void SucceedEncoded(const google::protobuf::Message& type, Pieces response);
  void Fail(const absl::Status& status);

 private:
  virtual void SendResponse(google::protobuf::Message& response) = 0;
  virtual void SendEncoded(const google::protobuf::Message& type, Pieces response) = 0;
  virtual void SendError(const absl::Status& status) = 0;
  void MarkAnswered();

  bool answered_ = false;
};

// Fails if protobuf cannot encode a response of `bytes`. The request has succeeded by then, so the
// error says that its writes took effect.
absl::Status CheckResponseSize(size_t bytes);

// Moves the contents of `message` into a new message.
std::unique_ptr<google::protobuf::Message> TakeContents(google::protobuf::Message& message);

}  // namespace quorate::rpc
