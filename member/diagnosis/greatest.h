#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace quorate::diagnosis {

// Keeps the `limit` items of the highest rank. Of equals, the earlier ones stay.
template <typename Item>
class Greatest {
 public:
  explicit Greatest(size_t limit) : limit_(limit) {}

  // `make` is called only if the item is kept.
  void Offer(uint64_t rank, const auto& make) {
    if (items_.size() == limit_) {
      if (rank <= items_.back().first) return;
      items_.pop_back();
    }
    const auto place = std::ranges::upper_bound(items_, rank, std::greater(), &Ranked::first);
    items_.emplace(place, rank, make());
  }

  // Adds them to a repeated field, the greatest first.
  void MoveTo(auto& list) {
    for (Ranked& ranked : std::exchange(items_, {})) list.Add(std::move(ranked.second));
  }

 private:
  using Ranked = std::pair<uint64_t, Item>;

  const size_t limit_;
  std::vector<Ranked> items_;
};

}  // namespace quorate::diagnosis
