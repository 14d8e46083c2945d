#pragma once

#include <string_view>

#include "member/common/base/status.h"

namespace quorate {

// The content of a small file without what an editor or `echo` adds: a byte order mark, and line
// ends at its end.
inline std::string_view AsTyped(std::string_view saved) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (saved.starts_with(kByteOrderMark)) saved.remove_prefix(kByteOrderMark.size());
  while (saved.ends_with('\n') || saved.ends_with('\r')) saved.remove_suffix(1);
  return saved;
}

// Fails if OpenSSL would pass over a PEM block of `saved`, which it does without a word. The
// message calls the text `name`, and quotes none of it. Bytes that are no PEM at all pass.
absl::Status CheckPem(std::string_view name, std::string_view saved);

}  // namespace quorate
