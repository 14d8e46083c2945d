#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <string>
#include <utility>

namespace quorate::net {

// Bytes that are added at the back and taken from the front. It keeps the strings that it is given,
// so adding copies nothing, and it frees each string as soon as that is taken.
class ByteChain {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // The heap memory in use.
  size_t memory() const { return capacity_ + (links_.capacity() - 1) * sizeof(std::string); }

  void Push(std::string bytes) {
    if (bytes.empty()) return;
    size_ += bytes.size();
    capacity_ += bytes.capacity();
    links_.push_back(std::move(bytes));
  }

  // Takes the first `count` bytes, which must be there, and appends them to `out`.
  void MoveTo(std::string& out, size_t count) {
    size_ -= count;
    while (count > 0) {
      std::string& link = links_[first_];
      const size_t part = std::min(count, link.size() - offset_);
      out.append(link, offset_, part);
      count -= part;
      offset_ += part;
      if (offset_ == link.size()) DropFirst();
    }
  }

 private:
  void DropFirst() {
    capacity_ -= links_[first_].capacity();
    std::string().swap(links_[first_++]);
    offset_ = 0;
    // Never moving more links than were dropped keeps the amortized cost per link constant.
    if (2 * first_ < links_.size()) return;
    links_.erase(links_.begin(), links_.begin() + std::exchange(first_, 0));
    if (links_.empty()) links_.clear();  // Unlike erase, it frees the vector's memory.
  }

  absl::InlinedVector<std::string, 1> links_;
  // The link and the byte that are next to be taken.
  size_t first_ = 0;
  size_t offset_ = 0;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace quorate::net
