#pragma once

#include <string_view>

namespace quorate {

bool IsUtf8(std::string_view text);

// The longest prefix of `text` that has at most `limit` bytes and splits no character.
inline std::string_view CutUtf8(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text;
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) >> 6) == 0b10; };
  while (limit > 0 && continues(text[limit])) --limit;
  return text.substr(0, limit);
}

}  // namespace quorate
