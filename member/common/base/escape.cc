#include "member/common/base/escape.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/utf8.h"

namespace quorate {

std::string Escaped(std::string_view bytes) {
  if (!IsUtf8(bytes)) return '"' + absl::CHexEscape({bytes.data(), bytes.size()}) + '"';
  // fmt would write the character U+00A0 like the byte 0xA0.
  std::string text = fmt::format("{:?}", bytes);
  for (size_t at = text.find('\\'); at != text.npos; at = text.find('\\', at + 2)) {
    if (text[at + 1] == 'x' && text[at + 2] >= '8') text.replace(at + 1, 1, "u00");
  }
  return text;
}

std::string EscapedIfOdd(std::string_view bytes) {
  const auto ordinary = [](unsigned char byte) {
    return absl::ascii_isalnum(byte) ||
           std::string_view("/:._-@").find(static_cast<char>(byte)) != std::string_view::npos;
  };
  return !bytes.empty() && std::ranges::all_of(bytes, ordinary) ? std::string(bytes)
                                                                : Escaped(bytes);
}

}  // namespace quorate
