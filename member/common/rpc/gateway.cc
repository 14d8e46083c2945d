#include "member/common/rpc/gateway.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <deque>

#include "member/common/base/errors.h"
#include "member/common/base/heap.h"
#include "member/common/net/grpc.h"
#include "member/common/rpc/call_deadline.h"
#include "member/common/rpc/http_response.h"
#include "member/common/rpc/json_request.h"
#include "member/common/rpc/json_splitter.h"
#include "member/common/rpc/request_parsing.h"

namespace quorate::rpc {
namespace {

namespace json = google::protobuf::util;
using Proto = google::protobuf::Message;

// Converting this much takes a few milliseconds at worst.
constexpr size_t kMaxInlineBytes = 32 << 10;
constexpr int kMaxPendingConversions = 128;

// From this size on, a message's memory is returned to the system before its JSON text is
// allocated.
constexpr size_t kReleaseFromBytes = 8 << 20;

struct HttpStatus {
  int code;
  std::string_view text;
};

HttpStatus HttpStatusOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return {400, "Bad Request"};
    case kUnauthenticated:
      return {401, "Unauthorized"};
    case kPermissionDenied:
      return {403, "Forbidden"};
    case kNotFound:
      return {404, "Not Found"};
    case kAlreadyExists:
    case kAborted:
      return {409, "Conflict"};
    case kResourceExhausted:
      return {429, "Too Many Requests"};
    case kCancelled:
      return {499, "Client Closed Request"};
    case kUnimplemented:
      return {501, "Not Implemented"};
    case kUnavailable:
      return {503, "Service Unavailable"};
    case kDeadlineExceeded:
      return {504, "Gateway Timeout"};
    default:
      return {500, "Internal Server Error"};
  }
}

absl::Status UnfinishedObject() {
  return absl::InvalidArgumentError("the body ends inside a JSON object");
}

absl::Status DeadlineExceeded() { return absl::DeadlineExceededError("context deadline exceeded"); }

// Null if the request has no timeout, or one of zero. A gRPC client keeps its deadline itself.
std::unique_ptr<CallDeadline> DeadlineOf(Executor& executor, const net::Exchange& exchange,
                                         Task on_expiry) {
  const Duration timeout =
      net::ParseGrpcTimeout(exchange.header("grpc-timeout")).value_or(Duration::zero());
  if (timeout == Duration::zero()) return nullptr;
  return std::make_unique<CallDeadline>(executor, timeout, std::move(on_expiry));
}

// As in etcd, whatever follows the first object is ignored.
absl::Status ParseJson(std::string_view body, size_t max_message_bytes, Proto& message) {
  JsonSplitter splitter;
  QUORATE_ASSIGN_OR_RETURN(const size_t end, splitter.Next(body));
  if (end == 0) return splitter.inside_object() ? UnfinishedObject() : absl::OkStatus();
  const size_t start = body.find('{');
  QUORATE_RETURN_IF_ERROR(ParseJsonRequest(body.substr(start, end - start), message));
  const size_t size = message.ByteSizeLong();
  return size <= max_message_bytes ? absl::OkStatus()
                                   : net::MessageTooLarge(size, max_message_bytes);
}

json::JsonPrintOptions PrintOptions() {
  json::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  return options;
}

// Protobuf's own stream fills a string's whole capacity with zeros, which makes that memory
// resident.
class AppendingStream final : public google::protobuf::io::CopyingOutputStream {
 public:
  explicit AppendingStream(std::string& text) : text_(text) {}

  bool Write(const void* bytes, int size) override {
    text_.append(static_cast<const char*>(bytes), size);
    return true;
  }

 private:
  std::string& text_;
};

// No message is built, and the text is rarely reallocated.
absl::Status PrintJson(const std::string& type_name, const std::string& encoded,
                       std::string& body) {
  constexpr char kUrlPrefix[] = "type.googleapis.com";
  static json::TypeResolver* const kResolver = json::NewTypeResolverForDescriptorPool(
      kUrlPrefix, google::protobuf::DescriptorPool::generated_pool());
  const std::string type = fmt::format("{}/{}", kUrlPrefix, type_name);
  if (encoded.size() >= kReleaseFromBytes) ReleaseFreedMemory();
  body.reserve(encoded.size() / 2 * 3);
  google::protobuf::io::ArrayInputStream input(encoded.data(), static_cast<int>(encoded.size()));
  AppendingStream appender(body);
  google::protobuf::io::CopyingOutputStreamAdaptor output(&appender);
  const auto status = json::BinaryToJsonStream(kResolver, type, &input, &output, PrintOptions());
  output.Flush();
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.ToString());
}

// A streamed response may spell out a field that is zero, which JSON leaves out.
absl::Status PrintStreamedJson(const Proto& type, const std::string& encoded, std::string& body) {
  const std::unique_ptr<Proto> message(type.New());
  if (!message->ParseFromString(encoded)) return absl::InternalError("the response is malformed");
  const auto status = json::MessageToJsonString(*message, &body, PrintOptions());
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.ToString());
}

// Where a piece is in its message.
struct PiecePosition {
  bool first = true;
  bool last = true;
};

// The text that a piece adds to the line of a streamed response. Printed alone, a first piece has
// the form {...,"field":[...]}, and a later piece {"field":[...]}.
std::string ResultText(std::string_view printed, PiecePosition position) {
  if (!position.first) printed.remove_prefix(printed.find('[') + 1);
  if (!position.last) printed.remove_suffix(std::string_view("]}").size());
  return fmt::format("{}{}{}", position.first ? R"({"result":)" : ",", printed,
                     position.last ? "}\n" : "");
}

// Older etcd sent the fields after `message` too, and some clients, such as Patroni, read only
// those.
std::string ErrorJson(const absl::Status& status) {
  return fmt::format(R"({{"code":{0},"message":{1},"error":{1}}})", status.raw_code(),
                     JsonString(Message(status)));
}

std::string StreamErrorJson(const absl::Status& status) {
  const HttpStatus http = HttpStatusOf(status.code());
  return fmt::format(
      R"({{"error":{{"code":{0},"message":{1},"grpc_code":{0},"http_code":{2},"http_status":"{3}"}}}})",
      status.raw_code(), JsonString(Message(status)), http.code, http.text);
}

}  // namespace

class Gateway::UnaryCall final : public Call {
 public:
  UnaryCall(Gateway& gateway, std::shared_ptr<net::Exchange> exchange,
            std::unique_ptr<Proto> request)
      : gateway_(gateway),
        exchange_(std::move(exchange)),
        request_(std::move(request)),
        deadline_(DeadlineOf(gateway.executor_, *exchange_, [this] {
          if (exchange_) FailGateway(*exchange_, DeadlineExceeded());
        })) {}

  ~UnaryCall() override {
    if (exchange_) FailGateway(*exchange_, errors::Stopped());
  }

  absl::Status Decode(Proto& request) override {
    request.GetReflection()->Swap(&request, request_.get());
    return absl::OkStatus();
  }

  void SendResponse(Proto& response) override {
    const size_t size = response.ByteSizeLong();
    gateway_.SendResponse(std::exchange(exchange_, nullptr), response.GetTypeName(), size,
                          [taken = TakeContents(response)]() mutable {
                            return std::exchange(taken, nullptr)->SerializeAsString();
                          });
  }

  void SendEncoded(const Proto& type, Pieces response) override {
    const size_t size = SizeOf(response);
    gateway_.SendResponse(
        std::exchange(exchange_, nullptr), type.GetTypeName(), size,
        [pieces = std::move(response)]() mutable { return Joined(std::move(pieces)); });
  }

  void SendError(const absl::Status& status) override {
    FailGateway(*std::exchange(exchange_, nullptr), status);
  }

 private:
  Gateway& gateway_;
  // Null once the call is answered.
  std::shared_ptr<net::Exchange> exchange_;
  std::unique_ptr<Proto> request_;
  const std::unique_ptr<CallDeadline> deadline_;
};

class Gateway::JsonStream final : public StreamCall {
 public:
  JsonStream(Gateway& gateway, std::shared_ptr<net::Exchange> exchange,
             const Router::Method& method)
      : StreamCall(gateway.executor_, std::move(exchange), method),
        gateway_(gateway),
        deadline_(DeadlineOf(gateway.executor_, this->exchange(),
                             [this] { Finish(DeadlineExceeded()); })) {}

 private:
  // These requests are limited to kMaxInlineBytes, so they can be parsed on the event loop.
  absl::StatusOr<bool> Read(Proto& request) override {
    const std::string_view input = exchange().input();
    QUORATE_ASSIGN_OR_RETURN(const size_t size, splitter_.Next(input.substr(0, kMaxInlineBytes)));
    if (size > 0) {
      QUORATE_RETURN_IF_ERROR(ParseJson(input.substr(0, size), kMaxInlineBytes, request));
      exchange().Consume(size);
      return true;
    }
    if (input.size() > kMaxInlineBytes) {
      return absl::ResourceExhaustedError(fmt::format(
          "a request in a stream is larger than max ({} bytes); use gRPC for it", kMaxInlineBytes));
    }
    if (!exchange().input_ended() || !splitter_.inside_object()) return false;
    return UnfinishedObject();
  }

  void Write(std::initializer_list<std::string_view> parts, size_t size) override {
    Queue(parts, size, {});
  }

  void WritePiece(std::string_view piece, size_t offset, size_t size) override {
    Queue({piece}, piece.size(), {.first = offset == 0, .last = offset + piece.size() == size});
  }

  void Queue(std::initializer_list<std::string_view> parts, size_t size, PiecePosition position) {
    std::string& encoded = unprinted_.emplace_back("", position).first;
    encoded.reserve(size);
    if (size > kMaxInlineBytes) reservations_.emplace_back(exchange().remote().budget, size);
    for (const std::string_view part : parts) encoded += part;
    Print();
  }

  void End(const absl::Status& status) override {
    end_ = status;
    Print();
  }

  bool busy() const override { return printing_; }

  void Print() {
    while (!printing_ && !unprinted_.empty()) {
      const auto body = std::make_shared<std::string>();
      const PiecePosition position = unprinted_.front().second;
      const bool small = unprinted_.front().first.size() <= kMaxInlineBytes;
      auto print = [&type = *method().response, encoded = std::move(unprinted_.front().first),
                    body] { return PrintStreamedJson(type, encoded, *body); };
      unprinted_.pop_front();
      if (small) {
        Emit(print(), *body, position);
        continue;
      }
      printing_ = true;
      gateway_.ConvertInWorker(std::move(print),
                               lifetime_.Guard([this, body, position](const absl::Status& printed) {
                                 printing_ = false;
                                 reservations_.pop_front();
                                 Emit(printed, *body, position);
                                 Print();
                                 Resume();
                               }));
    }
    if (!printing_ && end_) Close(*end_);
  }

  void Emit(const absl::Status& printed, const std::string& body, PiecePosition position) {
    if (!printed.ok()) {
      Close(printed);
      return Resume();
    }
    if (!is_stream()) {
      response_body_ = body;
      return;
    }
    if (!std::exchange(begun_, true)) BeginResponse(exchange(), 200);
    exchange().Write(ResultText(body, position));
    inside_line_ = !position.last;
  }

  void Close(const absl::Status& status) {
    if (exchange().closed()) return;
    if (!is_stream() && status.ok())
      return Respond(exchange(), 200, kJson, std::move(response_body_));
    if (!is_stream()) return FailGateway(exchange(), status);
    if (!begun_) BeginResponse(exchange(), status.ok() ? 200 : HttpStatusOf(status.code()).code);
    if (inside_line_) exchange().Write("\n");
    if (!status.ok()) exchange().Write(StreamErrorJson(status) + '\n');
    exchange().End({});
  }

  bool is_stream() const { return method().kind != Router::Kind::kBlocking; }

  Gateway& gateway_;
  const std::unique_ptr<CallDeadline> deadline_;
  JsonSplitter splitter_;
  // Responses that wait behind a large response, which is being printed in the worker queue.
  std::deque<std::pair<std::string, PiecePosition>> unprinted_;
  // One for each large response that has not been printed.
  std::deque<MemoryReservation> reservations_;
  std::optional<absl::Status> end_;
  // The one response of a blocking call.
  std::string response_body_;
  bool printing_ = false;
  bool begun_ = false;
  bool inside_line_ = false;
  net::LifetimeToken lifetime_;
};

std::unique_ptr<Call> Gateway::NewCall(std::shared_ptr<net::Exchange> exchange, Request request) {
  return std::make_unique<UnaryCall>(*this, std::move(exchange), std::move(request));
}

std::unique_ptr<StreamCall> Gateway::NewStream(std::shared_ptr<net::Exchange> exchange,
                                               const Router::Method& method) {
  return std::make_unique<JsonStream>(*this, std::move(exchange), method);
}

void Gateway::Read(const std::shared_ptr<net::Exchange>& exchange, const Proto& type,
                   absl::AnyInvocable<void(Request)> then) {
  const size_t size = exchange->input().size();
  if (size > max_body_bytes()) {
    return FailGateway(*exchange, absl::ResourceExhaustedError(fmt::format(
                                      "the body is larger than max ({} bytes)", max_body_bytes())));
  }
  std::unique_ptr<Proto> request(type.New());
  auto parse = [body = std::string(exchange->input()), limit = max_message_bytes_,
                max_fields = MaxRequestFields(*exchange->remote().budget), &request = *request] {
    QUORATE_RETURN_IF_ERROR(CheckJsonFields(body, max_fields));
    return ParseJson(body, limit, request);
  };
  exchange->Consume(size);
  auto open = [exchange, request = std::move(request),
               then = std::move(then)](const absl::Status& parsed) mutable {
    if (!parsed.ok()) return FailGateway(*exchange, parsed);
    then(std::move(request));
  };
  if (size <= kMaxInlineBytes) return open(parse());
  if (pending_conversions_ >= kMaxPendingConversions) return open(errors::TooManyRequests());
  ConvertInWorker(std::move(parse), std::move(open));
}

void Gateway::SendResponse(const std::shared_ptr<net::Exchange>& exchange, std::string type_name,
                           size_t size, absl::AnyInvocable<std::string()> encode) {
  if (exchange->closed()) return;
  const auto body = std::make_shared<std::string>();
  const auto send = [exchange, body](const absl::Status& printed) {
    if (!printed.ok()) return FailGateway(*exchange, printed);
    Respond(*exchange, 200, kJson, std::move(*body));
  };
  if (const absl::Status fits = CheckResponseSize(size); !fits.ok()) return send(fits);
  auto print = [type_name = std::move(type_name), encode = std::move(encode), body]() mutable {
    const std::string encoded = encode();
    return PrintJson(type_name, encoded, *body);
  };
  if (size <= kMaxInlineBytes) return send(print());
  // Only one JSON text is built at a time. So the budget counts the message until the text is
  // complete, and the text after that.
  MemoryReservation reservation(exchange->remote().budget, size);
  // Even if the worker queue is full, it is too late to reject: the request has taken effect.
  ConvertInWorker(std::move(print), [send, reservation = std::move(reservation)](
                                        const absl::Status& printed) mutable {
    reservation.Set(0);
    send(printed);
  });
}

void Gateway::ConvertInWorker(absl::AnyInvocable<absl::Status()> work, Done done) {
  ++pending_conversions_;
  quorate::Offload(executor_, WorkerQueue::kJson, std::move(work),
                   [this, done = std::move(done)](absl::Status status) mutable {
                     --pending_conversions_;
                     done(std::move(status));
                   });
}

std::optional<std::string> GatewayPath(std::string_view path) {
  for (const std::string_view prefix : {"/v3/", "/v3beta/"}) {
    if (path.starts_with(prefix)) return "/v3/" + net::PercentDecoded(path.substr(prefix.size()));
  }
  return std::nullopt;
}

absl::Status CheckGatewayTimeout(const net::Exchange& exchange) {
  const std::string_view text = exchange.header("grpc-timeout");
  if (text.empty() || net::ParseGrpcTimeout(text)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "invalid grpc-timeout: it must be a number and one of the units H, M, S, m, u and n");
}

void FailGateway(net::Exchange& exchange, const absl::Status& status) {
  Respond(exchange, HttpStatusOf(status.code()).code, kJson, ErrorJson(status));
}

}  // namespace quorate::rpc
