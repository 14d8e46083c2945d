#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace quorate::diagnosis {

// The start of a name or a key. It allocates nothing, and so bounds the memory of whatever keeps
// it.
class ShortText {
 public:
  static constexpr size_t kMaxBytes = 95;

  ShortText() = default;
  explicit ShortText(std::string_view text) { Append(text); }

  void Set(std::string_view text) {
    size_ = 0;
    Append(text);
  }
  void Append(std::string_view text) {
    size_ += text.copy(bytes_.data() + size_, kMaxBytes - size_);
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, kMaxBytes> bytes_{};
  uint8_t size_ = 0;
};

}  // namespace quorate::diagnosis
