#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>

#include "member/common/base/clock.h"
#include "member/diagnosis/short_text.h"

namespace quorate::diagnosis {

// See TopResponse.Row.
struct Load {
  Load& operator+=(const Load& other);
  bool operator==(const Load&) const = default;

  uint64_t requests = 0;
  uint64_t refused = 0;
  uint64_t failed = 0;
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
  Duration time{};
};

// The load of the names that have the most, in fixed memory.
//
// A name's hash chooses a set of slots. A new name takes the slot with the least weight, and
// inherits that weight ("Space-Saving", ICDT 2005). So a name that brings over an eighth of its
// set's weight has a slot. It inherits none of the load, so no name is blamed for another's.
class HeavyHitters {
 public:
  static constexpr size_t kSets = 64;
  static constexpr size_t kSlotsPerSet = 8;

  // `name` must fit a ShortText.
  void Add(std::string_view name, const Load& load);
  void Visit(absl::FunctionRef<void(std::string_view, const Load&)> visit) const;

 private:
  struct Slot {
    ShortText name;
    Load load;
  };
  struct Set {
    std::array<uint64_t, kSlotsPerSet> hashes{};
    // Zero for an empty slot.
    std::array<uint64_t, kSlotsPerSet> weights{};
    std::array<Slot, kSlotsPerSet> slots;
  };

  struct Place {
    uint8_t set = 0;
    uint8_t slot = 0;
  };

  Place Claim(std::string_view name);

  // Where the last name of each length was. Most calls repeat a name, and so need no hash.
  std::array<Place, 16> recent_;
  std::array<Set, kSets> sets_;
};

}  // namespace quorate::diagnosis
