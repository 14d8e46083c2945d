#pragma once

#include <string>
#include <vector>

namespace quorate {

// Bytes that are kept in several strings, so that a large message needs no large allocation and is
// never copied as a whole.
using Pieces = std::vector<std::string>;

inline size_t SizeOf(const Pieces& pieces) {
  size_t size = 0;
  for (const std::string& piece : pieces) size += piece.size();
  return size;
}

// `start`, and then the pieces.
inline std::string Joined(Pieces pieces, std::string start = "") {
  start.reserve(start.size() + SizeOf(pieces));
  for (const std::string& piece : pieces) start += piece;
  return start;
}

}  // namespace quorate
