#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace quorate::net {

// Bytes that are added at the back and taken from the front, in one piece of memory.
class ByteQueue {
 public:
  std::string_view view() const { return std::string_view(bytes_).substr(start_); }
  size_t size() const { return bytes_.size() - start_; }
  bool empty() const { return size() == 0; }
  // The heap memory in use.
  size_t memory() const { return bytes_.capacity() > kInlineBytes ? bytes_.capacity() : 0; }

  // The string to append to. What is in it already must be left alone.
  std::string& back() {
    // Never moving more bytes than were popped keeps the amortized cost per byte constant.
    if (start_ > 0 && start_ >= size()) bytes_.erase(0, std::exchange(start_, 0));
    return bytes_;
  }

  // Takes over the memory of `bytes` if it can.
  void Push(std::string bytes) {
    if (bytes_.empty()) {
      bytes_ = std::move(bytes);
    } else {
      back() += bytes;
    }
  }

  void Pop(size_t count) {
    start_ += count;
    if (!empty()) return;
    bytes_.clear();
    start_ = 0;
    if (bytes_.capacity() > kKeptCapacity) ReleaseIfEmpty();
  }

  void ReleaseIfEmpty() {
    if (empty()) std::string().swap(bytes_);
  }

 private:
  static constexpr size_t kInlineBytes = sizeof(std::string);
  // The capacity that an empty queue keeps, so that a busy connection never allocates.
  static constexpr size_t kKeptCapacity = 1 << 20;

  std::string bytes_;
  size_t start_ = 0;
};

}  // namespace quorate::net
