#include "member/service/grpc_call.h"

#include <limits>

#include "member/base/errors.h"
#include "member/net/grpc.h"

namespace quorate::service {
namespace {

class GrpcCall final : public Call {
 public:
  GrpcCall(std::shared_ptr<net::Exchange> exchange, size_t max_message_bytes)
      : exchange_(std::move(exchange)), max_message_bytes_(max_message_bytes) {}

  ~GrpcCall() override {
    if (!exchange_->closed()) net::FailGrpc(*exchange_, errors::Stopped());
  }

  absl::Status Decode(google::protobuf::Message& request) override {
    const std::string_view input = exchange_->input();
    QUORATE_ASSIGN_OR_RETURN(const auto message, net::PeekGrpcMessage(input, max_message_bytes_));
    if (!message || net::kGrpcPrefixBytes + message->size() != input.size()) {
      return absl::InternalError("grpc: the request must be exactly one whole message");
    }
    if (!request.ParseFromArray(message->data(), static_cast<int>(message->size()))) {
      return absl::InternalError(
          fmt::format("grpc: the request is not a valid {}", request.GetTypeName()));
    }
    exchange_->Consume(input.size());
    return absl::OkStatus();
  }

  void Succeed(const google::protobuf::Message& response) override {
    if (exchange_->closed()) return;
    const size_t size = response.ByteSizeLong();
    if (size > std::numeric_limits<int32_t>::max()) {
      return Fail(absl::ResourceExhaustedError("grpc: the response is over 2 GiB; ask for less"));
    }
    std::string frame = net::NewGrpcFrame(size);
    response.SerializeWithCachedSizesToArray(
        reinterpret_cast<uint8_t*>(frame.data() + net::kGrpcPrefixBytes));
    net::ReplyGrpc(*exchange_, std::move(frame));
  }

  void Fail(const absl::Status& status) override { net::FailGrpc(*exchange_, status); }

 private:
  const std::shared_ptr<net::Exchange> exchange_;
  const size_t max_message_bytes_;
};

}  // namespace

std::unique_ptr<Call> NewGrpcCall(std::shared_ptr<net::Exchange> exchange,
                                  size_t max_message_bytes) {
  return std::make_unique<GrpcCall>(std::move(exchange), max_message_bytes);
}

}  // namespace quorate::service
