#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace quorate::diagnosis {

// A name or a key. It allocates nothing, and so bounds the memory of whatever keeps it. A long one
// is cut, and ends with "..." and its checksum, so that it still differs from the others.
class ShortText {
 public:
  static constexpr size_t kMaxBytes = 95;

  ShortText() = default;
  explicit ShortText(std::string_view text) { Set(text); }

  void Set(std::string_view text) {
    if (text.size() > kMaxBytes) return SetCut(text);
    size_ = text.copy(bytes_.data(), kMaxBytes);
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  void SetCut(std::string_view text);

  std::array<char, kMaxBytes> bytes_{};
  uint8_t size_ = 0;
};

}  // namespace quorate::diagnosis
