// etcd's JSON gateway: the RPCs as POST requests, in protobuf's JSON mapping.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/executor.h"
#include "member/common/net/exchange.h"
#include "member/common/rpc/router.h"
#include "member/common/rpc/stream_call.h"

namespace quorate::rpc {

// `path` as the router knows it. Nothing if it is not under the gateway.
std::optional<std::string> GatewayPath(std::string_view path);

// Turns exchanges into calls. JSON is slow, so a large message is converted beside the loop.
class Gateway {
 public:
  using Request = std::unique_ptr<google::protobuf::Message>;

  Gateway(Executor& executor, size_t max_message_bytes)
      : executor_(executor), max_message_bytes_(max_message_bytes) {}

  // JSON needs a third more for base64, and room for names and white space.
  size_t max_body_bytes() const { return 2 * max_message_bytes_; }

  // Reads a request like `type` from a body that has ended or is already too long. Then it passes
  // the request to `then`, at once or later, or else answers with the error.
  void Read(const std::shared_ptr<net::Exchange>& exchange, const google::protobuf::Message& type,
            absl::AnyInvocable<void(Request)> then);

  std::unique_ptr<Call> NewCall(std::shared_ptr<net::Exchange> exchange, Request request);
  // For a method of any kind but unary. Where the client streams, the body is JSON objects end to
  // end. Where the server does, each response is one chunk: {"result":...}, or last {"error":...}.
  std::unique_ptr<StreamCall> NewStream(std::shared_ptr<net::Exchange> exchange,
                                        const Router::Method& method);

 private:
  class UnaryCall;
  class JsonStream;

  void SendResponse(const std::shared_ptr<net::Exchange>& exchange,
                    google::protobuf::Message& response);
  void ConvertInWorker(absl::AnyInvocable<absl::Status()> work, Done done);

  Executor& executor_;
  const size_t max_message_bytes_;
  int pending_conversions_ = 0;
};

void FailGateway(net::Exchange& exchange, const absl::Status& status);

}  // namespace quorate::rpc
