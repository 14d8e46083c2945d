#include "member/backup/bucket/open.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "member/backup/bucket/s3.h"
#include "member/common/base/quote.h"

namespace quorate::bucket {

absl::StatusOr<std::unique_ptr<Bucket>> Open(Options options) { return OpenS3(std::move(options)); }

absl::Status SetUrl(std::string_view url, admin::v1::Location& location) {
  absl::string_view rest = AbslView(url);
  const bool s3 = absl::ConsumePrefix(&rest, "s3://");
  const std::pair<std::string, std::string> parts = absl::StrSplit(rest, absl::MaxSplits('/', 1));
  if (!s3 || parts.first.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("{} must be written as s3://BUCKET/PREFIX", Quoted(url)));
  }
  location.set_bucket(parts.first);
  location.set_prefix(parts.second);
  return absl::OkStatus();
}

std::string UrlOf(const admin::v1::Location& location) {
  return fmt::format("s3://{}/{}", location.bucket(), location.prefix());
}

}  // namespace quorate::bucket
