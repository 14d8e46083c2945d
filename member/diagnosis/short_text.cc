#include "member/diagnosis/short_text.h"

#include <fmt/format.h>

#include "member/common/base/hash.h"
#include "member/common/base/utf8.h"

namespace quorate::diagnosis {

void ShortText::SetCut(std::string_view text) {
  constexpr size_t kEndBytes = 11;
  const char* end =
      fmt::format_to(bytes_.data(), "{}...{:08x}", CutUtf8(text, kMaxBytes - kEndBytes),
                     static_cast<uint32_t>(Checksum(text)));
  size_ = end - bytes_.data();
}

}  // namespace quorate::diagnosis
