#pragma once

#include "member/store/author.h"
#include "member/store/key_entry.h"

namespace quorate::store {

// What a change's record counts against the quota.
inline uint64_t RecordSize(const KeyChange& change) {
  // What the engine adds to a record, roughly.
  constexpr uint64_t kOverhead = 32;
  return change.bytes + kAuthorBytesByClass[change.author_class] + kOverhead;
}

}  // namespace quorate::store
