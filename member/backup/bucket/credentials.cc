#include "member/backup/bucket/credentials.h"

#include <absl/strings/ascii.h>

#include <cstdlib>

#include "member/common/base/disk.h"
#include "member/common/base/text_file.h"

namespace quorate::bucket {

std::string Trimmed(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace(AbslView(StripBomAndNewlines(text))));
}

absl::StatusOr<std::string> ReadTrimmed(const std::string& path) {
  const absl::StatusOr<std::string> text = SystemDisk().Read(path);
  if (text.ok()) return Trimmed(*text);
  // NotFound would mean that the bucket lacks an object.
  return absl::FailedPreconditionError(
      fmt::format("{}; provide this part of the credentials", Message(text.status())));
}

bool FitsInHeader(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isprint); }

std::string GetEnv(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : Trimmed(value);
}

absl::StatusOr<std::string> FindCredential(const Options& options, const char* name,
                                           const std::string& given) {
  const bool in_file = !options.credentials_folder.empty();
  std::string text = given.empty() ? GetEnv(name) : Trimmed(given);
  if (in_file) {
    QUORATE_ASSIGN_OR_RETURN(text, ReadTrimmed(JoinPath(options.credentials_folder, name)));
  }
  if (FitsInHeader(text) && !(in_file && text.empty())) return text;
  return absl::FailedPreconditionError(
      fmt::format("{} is empty or not plain text; save it as one line of UTF-8", name));
}

}  // namespace quorate::bucket
