#pragma once

#include <absl/strings/escaping.h>

#include <string>
#include <string_view>

namespace quorate {

// `text` in quotes and on one line, for a message. Unlike fmt's {:?}, it accepts any bytes.
inline std::string Quoted(std::string_view text) {
  return '"' + absl::Utf8SafeCEscape({text.data(), text.size()}) + '"';
}

}  // namespace quorate
