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

// Returns `path` in the router's form, or nothing if it is not a gateway path.
std::optional<std::string> GatewayPath(std::string_view path);

// Fails if the header Grpc-Timeout is malformed. Otherwise the call ends after that time.
absl::Status CheckGatewayTimeout(const net::Exchange& exchange);

// Turns HTTP exchanges into calls. JSON is slow, so large messages are converted in a worker queue.
class Gateway {
 public:
  using Request = std::unique_ptr<google::protobuf::Message>;

  Gateway(Executor& executor, size_t max_message_bytes)
      : executor_(executor), max_message_bytes_(max_message_bytes) {}

  // JSON needs a third more for base64, and room for names and white space.
  size_t max_body_bytes() const { return 2 * max_message_bytes_; }

  // Parses a request of the same type as `type` from a body that has ended or is already too long.
  // Passes the request to `then`, now or later, or responds with the error.
  void Read(const std::shared_ptr<net::Exchange>& exchange, const google::protobuf::Message& type,
            absl::AnyInvocable<void(Request)> then);

  std::unique_ptr<Call> NewCall(std::shared_ptr<net::Exchange> exchange, Request request);
  // For any method that is not unary. If the client streams, the body is a sequence of JSON
  // objects. If the server streams, each response is one chunk: {"result":...}, or finally
  // {"error":...}.
  std::unique_ptr<StreamCall> NewStream(std::shared_ptr<net::Exchange> exchange,
                                        const Router::Method& method);

 private:
  class UnaryCall;
  class JsonStream;

  // `encode` gives the response's `size` bytes, perhaps in a worker queue, and frees what it held.
  void SendResponse(const std::shared_ptr<net::Exchange>& exchange, std::string type_name,
                    size_t size, absl::AnyInvocable<std::string()> encode);
  void ConvertInWorker(absl::AnyInvocable<absl::Status()> work, Done done);

  Executor& executor_;
  const size_t max_message_bytes_;
  int pending_conversions_ = 0;
};

void FailGateway(net::Exchange& exchange, const absl::Status& status);

}  // namespace quorate::rpc
