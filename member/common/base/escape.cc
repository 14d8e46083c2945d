#include "member/common/base/escape.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/utf8.h"

namespace quorate {

std::string Escaped(std::string_view bytes) {
  if (IsUtf8(bytes)) return fmt::format("{:?}", bytes);
  return '"' + absl::CHexEscape({bytes.data(), bytes.size()}) + '"';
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
