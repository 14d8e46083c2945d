#include "member/service/gateway.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <google/protobuf/util/json_util.h>

#include "member/base/errors.h"
#include "member/service/respond.h"

namespace quorate::service {
namespace {

namespace json = google::protobuf::util;

// The parser's errors quote the input.
constexpr size_t kMaxErrorBytes = 512;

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

absl::Status ParseJson(std::string_view body, google::protobuf::Message& message) {
  // Some editors begin a file with a byte order mark.
  const absl::string_view text =
      absl::StripAsciiWhitespace(absl::StripPrefix(AbslView(body), "\xEF\xBB\xBF"));
  if (text.empty()) return absl::OkStatus();
  json::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = json::JsonStringToMessage({text.data(), text.size()}, &message, options);
  if (status.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("the body is not a {} in JSON, with keys and values in base64: {}",
                  message.GetTypeName(), status.message().substr(0, kMaxErrorBytes).ToString()));
}

class GatewayCall final : public Call {
 public:
  GatewayCall(std::shared_ptr<net::Exchange> exchange, size_t max_body_bytes,
              size_t max_message_bytes)
      : exchange_(std::move(exchange)),
        max_body_bytes_(max_body_bytes),
        max_message_bytes_(max_message_bytes) {}

  ~GatewayCall() override {
    if (!exchange_->closed()) FailGateway(*exchange_, errors::Stopped());
  }

  absl::Status Decode(google::protobuf::Message& request) override {
    const std::string_view body = exchange_->input();
    if (body.size() > max_body_bytes_) {
      return absl::ResourceExhaustedError(
          fmt::format("the request's body is larger than max ({} bytes)", max_body_bytes_));
    }
    QUORATE_RETURN_IF_ERROR(ParseJson(body, request));
    exchange_->Consume(body.size());
    if (const size_t size = request.ByteSizeLong(); size > max_message_bytes_) {
      return absl::ResourceExhaustedError(fmt::format(
          "grpc: received message larger than max ({} vs. {})", size, max_message_bytes_));
    }
    return absl::OkStatus();
  }

  void Succeed(const google::protobuf::Message& response) override {
    if (exchange_->closed()) return;
    json::JsonPrintOptions options;
    options.preserve_proto_field_names = true;
    std::string body;
    if (const auto status = json::MessageToJsonString(response, &body, options); !status.ok()) {
      return Fail(absl::InternalError(status.ToString()));
    }
    Respond(*exchange_, 200, kJson, std::move(body));
  }

  void Fail(const absl::Status& status) override { FailGateway(*exchange_, status); }

 private:
  const std::shared_ptr<net::Exchange> exchange_;
  const size_t max_body_bytes_;
  const size_t max_message_bytes_;
};

}  // namespace

std::optional<std::string> GatewayPath(std::string_view path) {
  for (const std::string_view prefix : {"/v3/", "/v3beta/"}) {
    if (path.starts_with(prefix)) return fmt::format("/v3/{}", path.substr(prefix.size()));
  }
  return std::nullopt;
}

std::unique_ptr<Call> NewGatewayCall(std::shared_ptr<net::Exchange> exchange, size_t max_body_bytes,
                                     size_t max_message_bytes) {
  return std::make_unique<GatewayCall>(std::move(exchange), max_body_bytes, max_message_bytes);
}

void FailGateway(net::Exchange& exchange, const absl::Status& status) {
  Respond(
      exchange, HttpStatus(status.code()), kJson,
      fmt::format(R"({{"code":{},"message":{}}})", status.raw_code(), JsonString(Message(status))));
}

}  // namespace quorate::service
