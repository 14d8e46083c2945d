#include "member/backup/bucket/open.h"

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "member/backup/bucket/azure.h"
#include "member/backup/bucket/folder.h"
#include "member/backup/bucket/read_only_bucket.h"
#include "member/backup/bucket/s3.h"
#include "member/common/base/quote.h"

namespace quorate::bucket {

using admin::v1::Location;

absl::StatusOr<std::unique_ptr<Bucket>> Open(Options options) {
  if (std::exchange(options.read_only, false)) {
    QUORATE_ASSIGN_OR_RETURN(std::unique_ptr<Bucket> bucket, Open(std::move(options)));
    return std::make_unique<ReadOnlyBucket>(std::move(bucket));
  }
  switch (options.location.kind()) {
    case Location::S3:
      return OpenS3(std::move(options));
    case Location::GCS:
      return OpenGcs(std::move(options));
    case Location::AZURE:
      return OpenAzure(std::move(options));
    case Location::FOLDER:
      return OpenFolder(options);
    default:
      return absl::UnimplementedError("this version does not know that kind of storage");
  }
}

std::string_view SchemeOf(const Location& location) {
  constexpr std::array kSchemes = {"s3://", "gs://", "azblob://", "file://"};
  return kSchemes.at(location.kind());
}

absl::Status SetUrl(std::string_view url, Location& location) {
  // No error shows such a URL, and no log may.
  const std::string_view authority = url.substr(0, url.find('/', url.find("://") + 3));
  if (authority.find_first_of("@=") != url.npos || url.find("&sig=") != url.npos ||
      url.find("?sig=") != url.npos) {
    return absl::InvalidArgumentError(
        "the URL seems to hold a credential; give a key separately, since a shared access "
        "signature is not supported");
  }
  for (const auto kind : {Location::S3, Location::GCS, Location::AZURE, Location::FOLDER}) {
    location.set_kind(kind);
    if (!url.starts_with(SchemeOf(location))) continue;
    const std::string rest(url.substr(SchemeOf(location).size()));
    const std::pair<std::string, std::string> parts = absl::StrSplit(rest, absl::MaxSplits('/', 1));
    if (rest.empty() || parts.first.empty() != (kind == Location::FOLDER)) break;
    location.set_bucket(parts.first);
    location.set_prefix(kind == Location::FOLDER ? rest : parts.second);
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      fmt::format("{} must be written as s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, "
                  "azblob://CONTAINER/PREFIX or file:///PATH",
                  Quoted(url)));
}

std::string UrlOf(const Location& location) {
  return fmt::format("{}{}{}{}", SchemeOf(location), location.bucket(),
                     location.kind() == Location::FOLDER ? "" : "/", location.prefix());
}

bool IsSamePlace(const Location& one, const Location& other) {
  return absl::StripSuffix(UrlOf(one), "/") == absl::StripSuffix(UrlOf(other), "/") &&
         one.endpoint() == other.endpoint() && one.account() == other.account();
}

}  // namespace quorate::bucket
