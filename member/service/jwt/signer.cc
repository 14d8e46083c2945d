#include "member/service/jwt/signer.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>
#include <vector>

#include "member/common/rpc/http_response.h"

namespace quorate::service {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

// Above this, a JSON number is not exact.
constexpr double kLargestRevision = 0x1p53;

// Empty if the part is not a JSON object.
Struct DecodeObject(absl::string_view part) {
  std::string json;
  Struct object;
  const bool valid = absl::WebSafeBase64Unescape(part, &json) &&
                     google::protobuf::util::JsonStringToMessage(json, &object).ok();
  return valid ? object : Struct();
}

// Empty if the field is missing or is not a string.
std::string String(const Struct& object, const std::string& name) {
  return object.fields().contains(name) ? object.fields().at(name).string_value() : "";
}

// Returns NaN, which fails every comparison, if the field is not a number.
double Number(const Struct& object, const std::string& name, double if_missing) {
  if (!object.fields().contains(name)) return if_missing;
  const Value& value = object.fields().at(name);
  return value.kind_case() == Value::kNumberValue ? value.number_value() : NAN;
}

}  // namespace

absl::StatusOr<std::string> JwtSigner::Sign(const Claims& claims, WallTime now) {
  const auto expiry = std::chrono::floor<std::chrono::seconds>((now + ttl_).time_since_epoch());
  const std::string header = fmt::format(R"({{"alg":"{}","typ":"JWT"}})", key_.method());
  const std::string payload =
      fmt::format(R"({{"exp":{},"revision":{},"username":{}}})", expiry.count(),
                  claims.auth_revision, rpc::JsonString(claims.user));
  const std::string text =
      absl::WebSafeBase64Escape(header) + "." + absl::WebSafeBase64Escape(payload);
  QUORATE_ASSIGN_OR_RETURN(const std::string signature, key_.Sign(text));
  return text + "." + absl::WebSafeBase64Escape(signature);
}

std::optional<JwtSigner::Claims> JwtSigner::Verify(std::string_view token, WallTime now) {
  const Content* content = FindOrVerify(token);
  const double seconds = Seconds(now.time_since_epoch());
  if (content != nullptr && seconds >= content->not_before && seconds < content->expiry)
    return content->claims;
  return std::nullopt;
}

const JwtSigner::Content* JwtSigner::FindOrVerify(std::string_view token) {
  if (const auto known = recent_.find(token); known != recent_.end()) return &known->second;
  const auto old = older_.find(token);
  std::optional<Content> content = old != older_.end() ? old->second : Open(token);
  if (!content) return nullptr;
  if (recent_.size() >= kCachedTokens) older_ = std::exchange(recent_, {});
  return &recent_.emplace(token, *std::move(content)).first->second;
}

std::optional<JwtSigner::Content> JwtSigner::Open(std::string_view token) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(AbslView(token), absl::MaxSplits('.', 2));
  std::string signature;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[2], &signature)) return std::nullopt;
  // Accept only the canonical base64. Otherwise the variants of one token could fill the cache.
  if (absl::WebSafeBase64Escape(signature) != parts[2]) return std::nullopt;
  ++signature_checks_;
  if (!key_.Verify(token.substr(0, token.rfind('.')), signature)) return std::nullopt;
  if (String(DecodeObject(parts[0]), "alg") != key_.method()) return std::nullopt;

  const Struct payload = DecodeObject(parts[1]);
  std::string user = String(payload, "username");
  const double revision = Number(payload, "revision", NAN);
  if (user.empty() || !(revision >= 0 && revision <= kLargestRevision)) return std::nullopt;
  return Content{.claims = {std::move(user), static_cast<uint64_t>(revision)},
                 .not_before = Number(payload, "nbf", 0),
                 .expiry = Number(payload, "exp", INFINITY)};
}

}  // namespace quorate::service
