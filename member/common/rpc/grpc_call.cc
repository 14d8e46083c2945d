#include "member/common/rpc/grpc_call.h"

#include <limits>

#include "member/common/base/errors.h"
#include "member/common/net/grpc.h"
#include "member/common/rpc/request_parsing.h"

namespace quorate::rpc {
namespace {

// A larger response is encoded in a worker queue.
constexpr size_t kMaxInlineResponseBytes = 4 << 20;

// Call ByteSizeLong on `response` first.
std::string EncodeFrame(const google::protobuf::Message& response, size_t size) {
  std::string frame = net::NewGrpcFrame(size);
  response.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(frame.data() + net::kGrpcPrefixBytes));
  return frame;
}

absl::StatusOr<std::optional<std::string_view>> PeekRequest(const net::Exchange& exchange,
                                                            size_t limit) {
  const bool compressed = net::IsCompressedMessage(exchange.input());
  return net::PeekGrpcMessage(exchange.input(), limit,
                              compressed ? exchange.header("grpc-encoding") : "");
}

absl::StatusOr<std::string_view> PeekOnlyRequest(const net::Exchange& exchange, size_t limit) {
  QUORATE_ASSIGN_OR_RETURN(const auto message, PeekRequest(exchange, limit));
  if (message && exchange.input().size() == net::kGrpcPrefixBytes + message->size())
    return *message;
  return absl::InternalError("grpc: the request must be exactly one whole message");
}

class GrpcCall final : public Call {
 public:
  GrpcCall(Executor& executor, std::shared_ptr<net::Exchange> exchange, size_t max_message_bytes)
      : executor_(executor),
        exchange_(std::move(exchange)),
        max_message_bytes_(max_message_bytes) {}

  ~GrpcCall() override {
    if (exchange_ && !exchange_->closed()) net::FailGrpc(*exchange_, errors::Stopped());
  }

  absl::Status Decode(google::protobuf::Message& request) override {
    return ReadGrpcRequest(*exchange_, max_message_bytes_, request);
  }

  void SendResponse(google::protobuf::Message& response) override {
    if (exchange_->closed()) return;
    const size_t size = response.ByteSizeLong();
    if (const absl::Status fits = CheckResponseSize(size); !fits.ok()) return SendError(fits);
    if (size > kMaxInlineResponseBytes) return EncodeInWorker(TakeContents(response), size);
    net::ReplyGrpc(*exchange_, EncodeFrame(response, size));
  }

  void SendEncoded(const google::protobuf::Message& /*type*/, Pieces response) override {
    const absl::Status fits = CheckResponseSize(SizeOf(response));
    fits.ok() ? net::ReplyGrpcInPieces(*exchange_, std::move(response)) : SendError(fits);
  }

  void SendError(const absl::Status& status) override { net::FailGrpc(*exchange_, status); }

 private:
  void EncodeInWorker(std::unique_ptr<google::protobuf::Message> response, size_t size) {
    MemoryReservation reservation(exchange_->remote().budget, size);
    Offload(
        executor_, WorkerQueue::kReads,
        [response = std::move(response)]() mutable {
          // Freeing the response is slow too, so do it here.
          const std::unique_ptr<google::protobuf::Message> own = std::move(response);
          return EncodeFrame(*own, own->ByteSizeLong());
        },
        [exchange = std::move(exchange_),
         reservation = std::move(reservation)](std::string frame) mutable {
          reservation.Set(0);
          net::ReplyGrpc(*exchange, std::move(frame));
        });
  }

  Executor& executor_;
  // Null once a large response is being encoded.
  std::shared_ptr<net::Exchange> exchange_;
  const size_t max_message_bytes_;
};

class GrpcStream final : public StreamCall {
 public:
  GrpcStream(Executor& executor, std::shared_ptr<net::Exchange> exchange,
             const Router::Method& method, Decompressor& decompressor)
      : StreamCall(executor, std::move(exchange), method), decompressor_(decompressor) {}

 private:
  absl::StatusOr<bool> Read(google::protobuf::Message& request) override {
    QUORATE_ASSIGN_OR_RETURN(const auto message,
                             PeekRequest(exchange(), decompressor_.max_message_bytes()));
    if (!message) {
      if (!exchange().input_ended() || exchange().input().empty()) return false;
      return absl::InternalError("grpc: the stream ends inside a message");
    }
    std::optional<std::string> expanded;
    if (net::IsCompressedMessage(exchange().input())) {
      QUORATE_ASSIGN_OR_RETURN(expanded, decompressor_.ExpandIfSmall(*message));
      if (!expanded) {
        ExpandInWorker();
        return false;
      }
    }
    QUORATE_RETURN_IF_ERROR(ParseRequest(expanded ? *expanded : *message,
                                         MaxRequestFields(*exchange().remote().budget), request));
    exchange().Consume(net::kGrpcPrefixBytes + message->size());
    return true;
  }

  void ExpandInWorker() {
    expanding_ = true;
    decompressor_.ExpandLater(shared_exchange(),
                              lifetime_.Guard([this](const absl::Status& status) {
                                expanding_ = false;
                                if (!status.ok()) Finish(status);
                                Resume();
                              }));
  }

  bool busy() const override { return expanding_; }

  void Write(std::initializer_list<std::string_view> parts, size_t size) override {
    if (!std::exchange(begun_, true)) net::BeginGrpcStream(exchange());
    std::string frame = net::GrpcPrefix(size);
    frame.reserve(net::kGrpcPrefixBytes + size);
    for (const std::string_view part : parts) frame += part;
    exchange().Write(std::move(frame));
  }

  void WritePiece(std::string_view piece, size_t offset, size_t size) override {
    if (!std::exchange(begun_, true)) net::BeginGrpcStream(exchange());
    exchange().Write((offset == 0 ? net::GrpcPrefix(size) : "").append(piece));
  }

  void End(const absl::Status& status) override {
    if (!begun_) return net::FailGrpc(exchange(), status);
    net::EndGrpcStream(exchange(), status);
  }

  Decompressor& decompressor_;
  bool begun_ = false;
  bool expanding_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace

void DecompressGrpcRequest(Decompressor& decompressor,
                           const std::shared_ptr<net::Exchange>& exchange, Task then) {
  const auto compressed = PeekOnlyRequest(*exchange, decompressor.max_message_bytes());
  if (!compressed.ok()) return net::FailGrpc(*exchange, compressed.status());
  const auto message = decompressor.ExpandIfSmall(*compressed);
  if (!message.ok()) return net::FailGrpc(*exchange, message.status());
  if (*message) {
    Decompressor::ReplaceFirstMessage(*exchange, **message);
    return then();
  }
  decompressor.ExpandLater(exchange,
                           [exchange, then = std::move(then)](const absl::Status& status) mutable {
                             if (!status.ok()) return net::FailGrpc(*exchange, status);
                             then();
                           });
}

absl::Status ReadGrpcRequest(net::Exchange& exchange, size_t max_message_bytes,
                             google::protobuf::Message& request) {
  QUORATE_ASSIGN_OR_RETURN(const auto message, PeekOnlyRequest(exchange, max_message_bytes));
  QUORATE_RETURN_IF_ERROR(
      ParseRequest(message, MaxRequestFields(*exchange.remote().budget), request));
  exchange.Consume(exchange.input().size());
  return absl::OkStatus();
}

std::unique_ptr<StreamCall> NewGrpcStream(Executor& executor,
                                          std::shared_ptr<net::Exchange> exchange,
                                          const Router::Method& method,
                                          Decompressor& decompressor) {
  return std::make_unique<GrpcStream>(executor, std::move(exchange), method, decompressor);
}

std::unique_ptr<Call> NewGrpcCall(Executor& executor, std::shared_ptr<net::Exchange> exchange,
                                  size_t max_message_bytes) {
  return std::make_unique<GrpcCall>(executor, std::move(exchange), max_message_bytes);
}

}  // namespace quorate::rpc
