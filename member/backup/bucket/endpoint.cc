#include "member/backup/bucket/endpoint.h"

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

struct EndpointUrl {
  std::string scheme;
  std::string host;
  // The port and the path, if there are any.
  std::string rest;
};

absl::StatusOr<EndpointUrl> ParseEndpointUrl(const std::string& text) {
  // The error does not show the text, because it may hold a password.
  if (text.find_first_of("@=") != std::string::npos) {
    return absl::InvalidArgumentError(
        "the endpoint has a user name or a parameter; remove it, and give the credentials "
        "separately");
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> handle(curl_url(), curl_url_cleanup);
  const auto part = [&handle](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(handle.get(), which, &value, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(value, curl_free);
    return std::string(value != nullptr ? value : "");
  };
  const bool parsed = ConsistsOf(text, "-._~:/[]") &&
                      curl_url_set(handle.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  EndpointUrl url{part(CURLUPART_SCHEME), part(CURLUPART_HOST)};
  if (!parsed || (url.scheme != "http" && url.scheme != "https")) {
    return absl::InvalidArgumentError(fmt::format(
        "the endpoint {} is not a valid URL; write it as https://HOST or https://HOST:PORT",
        Quoted(text)));
  }
  if (const std::string port = part(CURLUPART_PORT); !port.empty()) url.rest = ":" + port;
  url.rest += part(CURLUPART_PATH);
  while (url.rest.ends_with('/')) url.rest.pop_back();
  return url;
}

bool IsAddress(std::string_view host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == host.npos;
}

}  // namespace

std::string AwsHost(std::string_view service, std::string_view region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region,
                     region.starts_with("cn-") ? ".cn" : "");
}

absl::StatusOr<Endpoint> Endpoint::Of(const admin::v1::Location& location,
                                      const std::string& default_region) {
  Endpoint endpoint{.region = location.region().empty() ? default_region : location.region(),
                    .bucket = location.bucket()};
  if (endpoint.region.empty()) endpoint.region = "us-east-1";
  if (endpoint.region.size() > 63 || !ConsistsOf(endpoint.region, "-_")) {
    return absl::InvalidArgumentError(fmt::format(
        "{} is not a valid region; write one such as us-east-1", Quoted(endpoint.region)));
  }
  if (endpoint.bucket.empty() || endpoint.bucket.size() > 255 ||
      !absl::ascii_isalnum(endpoint.bucket[0]) || !ConsistsOf(endpoint.bucket, "-._")) {
    return absl::InvalidArgumentError(fmt::format(
        "{} is not a valid bucket name; give only the name, and give any folder as the prefix",
        Quoted(endpoint.bucket)));
  }
  QUORATE_ASSIGN_OR_RETURN(endpoint.prefix, CleanPrefix(location.prefix()));

  const bool aws = location.endpoint().empty();
  QUORATE_ASSIGN_OR_RETURN(
      const EndpointUrl url,
      ParseEndpointUrl(aws ? "https://" + AwsHost("s3", endpoint.region) : location.endpoint()));
  endpoint.base_url = fmt::format("{}://{}{}", url.scheme, url.host, url.rest);
  // AWS's wildcard certificates do not cover a bucket name with dots.
  if (location.path_style() || (aws && endpoint.bucket.find('.') != std::string::npos)) {
    endpoint.bucket_url = fmt::format("{}/{}", endpoint.base_url, endpoint.bucket);
  } else if (IsAddress(url.host)) {
    return absl::InvalidArgumentError(
        fmt::format("the bucket cannot be part of the address {}; turn path style on", url.host));
  } else {
    endpoint.bucket_url =
        fmt::format("{}://{}.{}{}/", url.scheme, endpoint.bucket, url.host, url.rest);
  }
  return endpoint;
}

std::string Endpoint::UrlOf(std::string_view key) const {
  std::string url = bucket_url;
  if (url.ends_with('/')) url.pop_back();
  const std::string path = prefix + std::string(key);
  for (const absl::string_view part : absl::StrSplit(path, '/')) {
    url += "/" + UrlEncoded(StdView(part));
  }
  return url;
}

}  // namespace quorate::bucket
