// Parsers for the values that only a member's flags take.
#pragma once

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <string_view>
#include <vector>

#include "member/cli/config/config.h"
#include "member/common/api/backup.pb.h"
#include "member/common/base/quote.h"
#include "member/common/flags/values.h"

namespace quorate::cli {

// A parser of URLs for which, as in etcd, an empty value means `fallback`.
inline auto UrlsOr(std::string_view fallback) {
  return [=](std::string_view text) {
    return flags::Urls(flags::List(text).empty() ? fallback : text);
  };
}

// The bucket and the prefix of s3://BUCKET/PREFIX.
inline absl::StatusOr<admin::v1::Location> ArchiveUrl(std::string_view text) {
  absl::string_view rest = AbslView(text);
  const bool s3 = absl::ConsumePrefix(&rest, "s3://");
  const std::pair<std::string, std::string> parts = absl::StrSplit(rest, absl::MaxSplits('/', 1));
  if (!s3 || parts.first.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("{} must be written as s3://BUCKET/PREFIX", Quoted(text)));
  }
  admin::v1::Location location;
  location.set_bucket(parts.first);
  location.set_prefix(parts.second);
  return location;
}

}  // namespace quorate::cli
