// What `undelete` does with one key. No I/O.
#pragma once

#include "member/common/api/mvcc.pb.h"

namespace quorate::commands {

enum class Outcome {
  kRestored,
  kOverwritten,
  // It is already as it was.
  kUnchanged,
  // It has a later value, which stays.
  kKept,
  // Its lease has ended. A lock or a registration must not come back for ever, unless the user
  // says.
  kLeaseEnded,
};

struct UndeleteRules {
  bool overwrite = false;
  bool without_lease = false;
};

struct KeyPlan {
  bool writes() const { return outcome == Outcome::kRestored || outcome == Outcome::kOverwritten; }

  Outcome outcome{};
  // For the put.
  int64_t lease = 0;
};

// `present` is null if the key does not exist.
inline KeyPlan PlanKey(const mvccpb::KeyValue& past, bool lease_lives,
                       const mvccpb::KeyValue* present, UndeleteRules rules) {
  const int64_t lease = lease_lives ? past.lease() : 0;
  const bool lease_ended = lease != past.lease();
  if (present != nullptr && present->value() == past.value() &&
      (present->lease() == lease || lease_ended)) {
    return {Outcome::kUnchanged};
  }
  if (present != nullptr && !rules.overwrite) return {Outcome::kKept};
  if (lease_ended && !rules.without_lease) return {Outcome::kLeaseEnded};
  return {present == nullptr ? Outcome::kRestored : Outcome::kOverwritten, lease};
}

}  // namespace quorate::commands
