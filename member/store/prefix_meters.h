#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::store {

// An upper bound for the record of a key's delete, with its author.
inline uint64_t RoomForDelete(std::string_view key) { return key.size() + 136; }

// How many bytes the changes under each of a few prefixes take. The prefixes may be nested. Each
// live key also counts with the room for its delete, so that no delete makes a prefix grow.
class PrefixMeters {
 public:
  struct Meter {
    uint64_t bytes = 0;
    // No compacted change is counted, so all members agree on `bytes`.
    bool pruned = false;
  };

  void Start(const std::string& prefix, uint64_t bytes) {
    if (meters_.insert_or_assign(prefix, Meter{bytes}).second) ++lengths_[prefix.size()];
  }

  void Stop(const std::string& prefix) {
    if (meters_.erase(prefix) > 0 && --lengths_[prefix.size()] == 0) lengths_.erase(prefix.size());
  }

  // Null if the prefix is not metered.
  Meter* Find(std::string_view prefix) {
    const auto found = meters_.find(AbslView(prefix));
    return found == meters_.end() ? nullptr : &found->second;
  }
  uint64_t BytesOf(const std::string& prefix) const { return meters_.at(prefix).bytes; }

  // Calls `visit(prefix, meter)` for each metered prefix of `key`, the shortest first.
  void VisitCovering(std::string_view key, const auto& visit) {
    for (const auto& [length, count] : lengths_) {
      if (length > key.size()) break;
      if (Meter* meter = Find(key.substr(0, length))) visit(key.substr(0, length), *meter);
    }
  }

  void OnCompaction() {
    for (auto& [prefix, meter] : meters_) meter.pruned = false;
  }

 private:
  absl::flat_hash_map<std::string, Meter> meters_;
  // How many prefixes have each length.
  std::map<size_t, int> lengths_;
};

}  // namespace quorate::store
