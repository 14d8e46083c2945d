#include "member/service/gateway.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <google/protobuf/util/json_util.h>

#include "member/base/errors.h"
#include "member/base/utf8.h"
#include "member/net/grpc.h"
#include "member/service/respond.h"

namespace quorate::service {
namespace {

namespace json = google::protobuf::util;
using Proto = google::protobuf::Message;

// The parser's errors quote the input.
constexpr size_t kMaxErrorBytes = 512;

// Converting this much takes a few milliseconds at worst.
constexpr size_t kMaxInlineBytes = 32 << 10;
constexpr int kMaxOffloaded = 128;

int HttpStatus(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAlreadyExists:
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 429;
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

absl::Status ParseJson(std::string_view body, size_t max_message_bytes, Proto& message) {
  // Some editors begin a file with a byte order mark.
  const absl::string_view text =
      absl::StripAsciiWhitespace(absl::StripPrefix(AbslView(body), "\xEF\xBB\xBF"));
  if (text.empty()) return absl::OkStatus();
  json::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = json::JsonStringToMessage({text.data(), text.size()}, &message, options);
  if (!status.ok()) {
    const std::string cause = status.message().ToString();
    return absl::InvalidArgumentError(
        fmt::format("the body is not a {} in JSON, with keys and values in base64: {}",
                    message.GetTypeName(), CutUtf8(cause, kMaxErrorBytes)));
  }
  const size_t size = message.ByteSizeLong();
  return size <= max_message_bytes ? absl::OkStatus()
                                   : net::MessageTooLarge(size, max_message_bytes);
}

absl::Status PrintJson(const Proto& message, std::string& body) {
  json::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  const auto status = json::MessageToJsonString(message, &body, options);
  return status.ok() ? absl::OkStatus() : absl::InternalError(status.ToString());
}

}  // namespace

class Gateway::UnaryCall final : public Call {
 public:
  UnaryCall(Gateway& gateway, std::shared_ptr<net::Exchange> exchange,
            std::unique_ptr<Proto> request)
      : gateway_(gateway), exchange_(std::move(exchange)), request_(std::move(request)) {}

  ~UnaryCall() override {
    if (exchange_) FailGateway(*exchange_, errors::Stopped());
  }

  absl::Status Decode(Proto& request) override {
    request.GetReflection()->Swap(&request, request_.get());
    return absl::OkStatus();
  }

  void Succeed(const Proto& response) override {
    gateway_.Answer(std::exchange(exchange_, nullptr), response);
  }

  void Fail(const absl::Status& status) override {
    FailGateway(*std::exchange(exchange_, nullptr), status);
  }

 private:
  Gateway& gateway_;
  // Null once the call is answered.
  std::shared_ptr<net::Exchange> exchange_;
  std::unique_ptr<Proto> request_;
};

void Gateway::Open(const std::shared_ptr<net::Exchange>& exchange, const Proto& type, Then then) {
  const size_t size = exchange->input().size();
  if (size > max_body_bytes()) {
    return FailGateway(*exchange, absl::ResourceExhaustedError(fmt::format(
                                      "the body is larger than max ({} bytes)", max_body_bytes())));
  }
  std::unique_ptr<Proto> request(type.New());
  auto parse = [body = std::string(exchange->input()), limit = max_message_bytes_,
                &request = *request] { return ParseJson(body, limit, request); };
  exchange->Consume(size);
  auto open = [this, exchange, request = std::move(request),
               then = std::move(then)](const absl::Status& parsed) mutable {
    if (!parsed.ok()) return FailGateway(*exchange, parsed);
    then(std::make_unique<UnaryCall>(*this, exchange, std::move(request)));
  };
  if (size <= kMaxInlineBytes) return open(parse());
  if (offloaded_ >= kMaxOffloaded) return open(errors::TooManyRequests());
  Offload(std::move(parse), std::move(open));
}

void Gateway::Answer(const std::shared_ptr<net::Exchange>& exchange, const Proto& response) {
  if (exchange->closed()) return;
  const auto body = std::make_shared<std::string>();
  const auto send = [exchange, body](const absl::Status& printed) {
    if (!printed.ok()) return FailGateway(*exchange, printed);
    Respond(*exchange, 200, kJson, std::move(*body));
  };
  // When the lane is full it is too late to refuse: the request has taken effect.
  if (response.ByteSizeLong() <= kMaxInlineBytes || offloaded_ >= kMaxOffloaded) {
    return send(PrintJson(response, *body));
  }
  std::unique_ptr<Proto> copy(response.New());
  copy->CopyFrom(response);
  Offload([copy = std::move(copy), body] { return PrintJson(*copy, *body); }, send);
}

void Gateway::Offload(absl::AnyInvocable<absl::Status()> work, Done done) {
  ++offloaded_;
  const auto status = std::make_shared<absl::Status>();
  executor_.Offload(
      Lane::kJson, [status, work = std::move(work)]() mutable { *status = work(); },
      [this, status, done = std::move(done)]() mutable {
        --offloaded_;
        done(*status);
      });
}

std::optional<std::string> GatewayPath(std::string_view path) {
  for (const std::string_view prefix : {"/v3/", "/v3beta/"}) {
    if (path.starts_with(prefix)) return fmt::format("/v3/{}", path.substr(prefix.size()));
  }
  return std::nullopt;
}

void FailGateway(net::Exchange& exchange, const absl::Status& status) {
  Respond(
      exchange, HttpStatus(status.code()), kJson,
      fmt::format(R"({{"code":{},"message":{}}})", status.raw_code(), JsonString(Message(status))));
}

}  // namespace quorate::service
