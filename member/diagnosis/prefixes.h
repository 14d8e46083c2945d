#pragma once

#include <string_view>

namespace quorate::diagnosis {

// A prefix ends with one of these, other than the first byte of a key.
inline bool IsSeparator(char byte) { return byte == '/' || byte == ':'; }

// The length of the shortest prefix of `key` that is longer than `length`. Zero if there is none.
inline size_t NextPrefix(std::string_view key, size_t length) {
  for (size_t at = length == 0 ? 1 : length; at < key.size(); ++at) {
    if (IsSeparator(key[at])) return at + 1;
  }
  return 0;
}

}  // namespace quorate::diagnosis
