#include "member/backup/bucket/place.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "member/backup/bucket/http.h"
#include "member/common/base/quote.h"
#include "member/common/base/utf8.h"

namespace quorate::bucket {
namespace {

// S3's keys have at most 1024 bytes, and the rest is for the archive's own names.
constexpr size_t kLongestPrefix = 800;

bool ConsistsOf(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(
      text, [marks](char c) { return absl::ascii_isalnum(c) || marks.find(c) != marks.npos; });
}

absl::StatusOr<std::string> CleanPrefix(std::string_view prefix) {
  const auto invalid = [prefix](std::string_view fault) {
    return absl::InvalidArgumentError(
        fmt::format("the prefix {} {}; choose another", Quoted(prefix), fault));
  };
  while (prefix.starts_with('/')) prefix.remove_prefix(1);
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (prefix.empty()) return "";
  if (prefix.size() > kLongestPrefix) {
    return invalid(fmt::format("has over {} bytes", kLongestPrefix));
  }
  // Listings are XML, which cannot hold these.
  if (std::ranges::any_of(prefix, absl::ascii_iscntrl) || !IsUtf8(prefix)) {
    return invalid("has a control character, or is not UTF-8");
  }
  // S3 servers and proxies disagree about what these mean in a URL.
  for (const absl::string_view part : absl::StrSplit(AbslView(prefix), '/')) {
    if (part.empty() || part == "." || part == "..") {
      return invalid(R"(has a part that is empty, "." or "..")");
    }
  }
  return fmt::format("{}/", prefix);
}

struct Endpoint {
  std::string scheme;
  std::string host;
  // The port and the path, if there are any.
  std::string rest;
};

absl::StatusOr<Endpoint> ParseEndpoint(const std::string& text) {
  // The error does not show the text, because it may hold a password.
  if (text.find('@') != std::string::npos) {
    return absl::InvalidArgumentError(
        "the endpoint has a user name; remove it, and give the credentials separately");
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const auto part = [&url](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(value, curl_free);
    return std::string(value != nullptr ? value : "");
  };
  const bool parsed = ConsistsOf(text, "-._~:/[]") &&
                      curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  Endpoint endpoint{part(CURLUPART_SCHEME), part(CURLUPART_HOST)};
  if (!parsed || (endpoint.scheme != "http" && endpoint.scheme != "https")) {
    return absl::InvalidArgumentError(fmt::format(
        "the endpoint {} is not a valid URL; write it as https://HOST or https://HOST:PORT", Quoted(text)));
  }
  if (const std::string port = part(CURLUPART_PORT); !port.empty()) endpoint.rest = ":" + port;
  endpoint.rest += part(CURLUPART_PATH);
  while (endpoint.rest.ends_with('/')) endpoint.rest.pop_back();
  return endpoint;
}

bool IsAddress(std::string_view host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == host.npos;
}

}  // namespace

std::string AwsHost(std::string_view service, std::string_view region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region,
                     region.starts_with("cn-") ? ".cn" : "");
}

absl::StatusOr<Place> Place::Of(const admin::v1::Location& location,
                                const std::string& default_region) {
  Place place{.region = location.region().empty() ? default_region : location.region(),
              .bucket = location.bucket()};
  if (place.region.empty()) place.region = "us-east-1";
  if (place.region.size() > 63 || !ConsistsOf(place.region, "-_")) {
    return absl::InvalidArgumentError(
        fmt::format("{} is not a valid region; write one such as us-east-1", Quoted(place.region)));
  }
  if (place.bucket.empty() || place.bucket.size() > 255 || !absl::ascii_isalnum(place.bucket[0]) ||
      !ConsistsOf(place.bucket, "-._")) {
    return absl::InvalidArgumentError(
        fmt::format("{} is not a valid bucket name; give only the name, and give any folder as the prefix",
                    Quoted(place.bucket)));
  }
  QUORATE_ASSIGN_OR_RETURN(place.prefix, CleanPrefix(location.prefix()));

  const bool aws = location.endpoint().empty();
  QUORATE_ASSIGN_OR_RETURN(
      const Endpoint endpoint,
      ParseEndpoint(aws ? "https://" + AwsHost("s3", place.region) : location.endpoint()));
  place.endpoint = fmt::format("{}://{}{}", endpoint.scheme, endpoint.host, endpoint.rest);
  // AWS's wildcard certificates do not cover a bucket name with dots.
  if (location.path_style() || (aws && place.bucket.find('.') != std::string::npos)) {
    place.bucket_url = fmt::format("{}/{}", place.endpoint, place.bucket);
  } else if (IsAddress(endpoint.host)) {
    return absl::InvalidArgumentError(fmt::format(
        "the bucket cannot be part of the address {}; turn path style on", endpoint.host));
  } else {
    place.bucket_url =
        fmt::format("{}://{}.{}{}/", endpoint.scheme, place.bucket, endpoint.host, endpoint.rest);
  }
  return place;
}

std::string Place::UrlOf(std::string_view key) const {
  std::string url = bucket_url;
  if (url.ends_with('/')) url.pop_back();
  const std::string path = prefix + std::string(key);
  for (const absl::string_view part : absl::StrSplit(path, '/')) {
    url += "/" + UrlEncoded(StdView(part));
  }
  return url;
}

}  // namespace quorate::bucket
