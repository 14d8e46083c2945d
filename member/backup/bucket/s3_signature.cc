#include "member/backup/bucket/s3_signature.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include "member/common/base/hash.h"
#include "member/common/base/hmac.h"

namespace quorate::bucket {
namespace {

std::pair<std::string, std::string> SplitAtFirst(const std::string& text, const char* separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

// By their names in lower case.
std::map<std::string, std::string> HeadersToSign(const std::vector<std::string>& lines) {
  std::map<std::string, std::string> headers;
  for (const std::string& line : lines) {
    auto [name, value] = SplitAtFirst(line, ":");
    absl::AsciiStrToLower(&name);
    absl::RemoveExtraAsciiWhitespace(&value);
    const bool counts = name.starts_with("x-amz-") || name.starts_with("content-");
    // To libcurl, a header without a value is one to leave out.
    if (counts && !value.empty()) headers[name] = value;
  }
  return headers;
}

}  // namespace

std::vector<std::string> S3SignatureHeaders(const HttpRequest& request, WallTime now) {
  const auto [address, query] = SplitAtFirst(request.url, "?");
  const auto [scheme, place] = SplitAtFirst(address, "://");
  const auto [authority, path] = SplitAtFirst(place, "/");
  const char* default_port = absl::EqualsIgnoreCase(scheme, "https") ? ":443" : ":80";
  const std::string host(absl::StripSuffix(authority, default_port));
  const std::string time =
      absl::FormatTime("%Y%m%dT%H%M%SZ", absl::FromChrono(now), absl::UTCTimeZone());

  std::map<std::string, std::string> headers = HeadersToSign(request.headers);
  headers["host"] = host;
  headers["x-amz-date"] = time;
  const std::string names =
      absl::StrJoin(headers, ";", [](std::string* out, const auto& each) { *out += each.first; });
  const std::string canonical =
      fmt::format("{}\n/{}\n{}\n{}\n\n{}\n{}", request.method, path, query,
                  absl::StrJoin(headers, "\n", absl::PairFormatter(":")), names,
                  headers["x-amz-content-sha256"]);

  const std::vector<std::string> parts = {time.substr(0, 8), request.region, "s3", "aws4_request"};
  std::string key = "AWS4" + request.secret_access_key;
  for (const std::string& part : parts) key = HmacSha256(key, part);
  const std::string scope = absl::StrJoin(parts, "/");
  const std::string signature =
      HmacSha256(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope,
                                  absl::BytesToHexString(Sha256(canonical))));
  return {"Host: " + host, "x-amz-date: " + time,
          fmt::format(
              "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
              request.access_key_id, scope, names, absl::BytesToHexString(signature))};
}

}  // namespace quorate::bucket
