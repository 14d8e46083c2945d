#pragma once

#include <string>
#include <string_view>

namespace quorate::net {

// Bytes that are added at the back and taken from the front, in one piece of memory.
class ByteQueue {
 public:
  std::string_view view() const { return std::string_view(bytes_).substr(start_); }
  size_t size() const { return bytes_.size() - start_; }
  bool empty() const { return size() == 0; }

  // The string to append to. What is in it already must be left alone.
  std::string& back() { return bytes_; }

  // Takes over the memory of `bytes` if it can.
  void Push(std::string bytes) {
    if (bytes_.empty()) {
      bytes_ = std::move(bytes);
    } else {
      bytes_ += bytes;
    }
  }

  void Pop(size_t count) {
    start_ += count;
    // Moving no more than was taken keeps the cost per byte constant.
    if (start_ < size()) return;
    bytes_.erase(0, start_);
    start_ = 0;
    if (bytes_.empty() && bytes_.capacity() > kKeptCapacity) bytes_.shrink_to_fit();
  }

 private:
  // One large message must not cost an idle connection its memory for ever.
  static constexpr size_t kKeptCapacity = 128 << 10;

  std::string bytes_;
  size_t start_ = 0;
};

}  // namespace quorate::net
