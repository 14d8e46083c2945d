#pragma once

#include <string_view>

#include "member/common/base/status.h"

namespace quorate {

// Removes what an editor or `echo` adds to a small file: a leading byte order mark (BOM), and
// trailing newlines.
inline std::string_view StripBomAndNewlines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

// Fails if OpenSSL would silently skip a PEM block of `text`. The error refers to the text as
// `name`, and quotes none of it. Text that has no PEM block at all passes.
absl::Status CheckPem(std::string_view name, std::string_view text);

}  // namespace quorate
