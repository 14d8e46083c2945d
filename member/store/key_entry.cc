#include "member/store/key_entry.h"

#include <algorithm>

namespace quorate::store {

const KeyChange* KeyEntry::PutAt(Revision revision) const {
  const auto after = std::ranges::upper_bound(changes, revision, {}, &KeyChange::revision);
  return after == changes.begin() || after[-1].deleted ? nullptr : &after[-1];
}

const KeyChange* KeyEntry::ReplacedAt(Revision revision, bool by_delete) const {
  const auto first = std::ranges::lower_bound(changes, revision, {}, &KeyChange::revision);
  // A put that follows a delete in its own revision creates the key, and so replaces nothing.
  const bool recreates = !by_delete && first != changes.end() && first->deleted;
  return recreates || first == changes.begin() || first[-1].deleted ? nullptr : &first[-1];
}

size_t KeyEntry::CountHidden(Revision compacted) const {
  const size_t older =
      std::ranges::lower_bound(changes, compacted, {}, &KeyChange::revision) - changes.begin();
  const KeyChange* visible = PutAt(compacted);
  return visible == nullptr ? older : std::min<size_t>(older, visible - changes.data());
}

}  // namespace quorate::store
