#include "member/diagnosis/heavy_hitters.h"

#include <algorithm>

#include "member/common/base/hash.h"

namespace quorate::diagnosis {
namespace {

// So that a few large requests hold a slot against many small ones.
constexpr uint64_t kBytesPerWeight = 1024;

}  // namespace

Load& Load::operator+=(const Load& other) {
  requests += other.requests;
  refused += other.refused;
  failed += other.failed;
  received_bytes += other.received_bytes;
  sent_bytes += other.sent_bytes;
  time += other.time;
  return *this;
}

void HeavyHitters::Add(std::string_view name, const Load& load) {
  Place& place = recent_[name.size() % recent_.size()];
  const Set& known = sets_[place.set];
  if (known.weights[place.slot] == 0 || known.slots[place.slot].name.view() != name)
    place = Claim(name);
  Set& set = sets_[place.set];
  set.weights[place.slot] += 1 + (load.received_bytes + load.sent_bytes) / kBytesPerWeight;
  set.slots[place.slot].load += load;
}

HeavyHitters::Place HeavyHitters::Claim(std::string_view name) {
  const uint64_t hash = Checksum(name);
  Set& set = sets_[hash % kSets];
  size_t slot = std::ranges::find(set.hashes, hash) - set.hashes.begin();
  if (slot == kSlotsPerSet || set.slots[slot].name.view() != name) {
    slot = std::ranges::min_element(set.weights) - set.weights.begin();
    set.hashes[slot] = hash;
    set.slots[slot].name.Set(name);
    set.slots[slot].load = {};
  }
  return {static_cast<uint8_t>(hash % kSets), static_cast<uint8_t>(slot)};
}

void HeavyHitters::Visit(absl::FunctionRef<void(std::string_view, const Load&)> visit) const {
  for (const Set& set : sets_) {
    for (size_t slot = 0; slot < kSlotsPerSet; ++slot) {
      if (set.weights[slot] > 0) visit(set.slots[slot].name.view(), set.slots[slot].load);
    }
  }
}

}  // namespace quorate::diagnosis
