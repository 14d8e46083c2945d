#include "member/store/key_leaf.h"

#include <algorithm>

namespace quorate::store {
namespace {

// The vectors grow in small steps, because doubling would leave a quarter of the index unused.
constexpr size_t kSpareSlots = 4;
constexpr size_t kSpareBytes = 64;
constexpr size_t kCacheLineBytes = 64;
// Dropping a key's oldest changes moves all its others. So a step drops at least this share of
// them, or a key with very many changes would take quadratic time.
constexpr size_t kLeastShareDropped = 16;

using ItemBytes = absl::InlinedVector<char, 128>;

void AppendVarint(uint64_t number, ItemBytes& bytes) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
  bytes.push_back(static_cast<char>(number));
}

uint64_t TakeVarint(const char*& bytes) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*bytes++);
    number |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
}

std::string_view ViewOf(const ItemBytes& bytes) { return {bytes.data(), bytes.size()}; }

size_t SharedBytes(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

ItemBytes EncodeNumbers(const KeyState& state) {
  ItemBytes bytes;
  for (const int64_t number : {state.create_revision, state.version, state.lease}) {
    AppendVarint(number, bytes);
  }
  return bytes;
}

// An item is the varints `shared`, `rest.size()` and `numbers.size()`, then `rest` and `numbers`.
struct Item {
  static Item At(const char* bytes) {
    const size_t shared = TakeVarint(bytes);
    const size_t rest = TakeVarint(bytes);
    const size_t numbers = TakeVarint(bytes);
    return {shared, {bytes, rest}, {bytes + rest, numbers}};
  }

  const char* end() const { return numbers.data() + numbers.size(); }

  void AppendTo(ItemBytes& bytes) const {
    for (const size_t size : {shared, rest.size(), numbers.size()}) AppendVarint(size, bytes);
    for (const std::string_view part : {rest, numbers}) {
      bytes.insert(bytes.end(), part.begin(), part.end());
    }
  }

  // Turns the key before this item into this item's key.
  void Extend(std::string& key) const {
    key.resize(shared);
    key.append(rest);
  }

  KeyState State(uint64_t checksum) const {
    const char* bytes = numbers.data();
    const auto next = [&] { return static_cast<int64_t>(TakeVarint(bytes)); };
    return {.create_revision = next(), .version = next(), .lease = next(), .checksum = checksum};
  }

  // The length of the longest prefix that the key has in common with the key before it.
  size_t shared;
  std::string_view rest;
  std::string_view numbers;
};

}  // namespace

// The first entry whose key is not less than the key that was sought.
struct KeyLeaf::Place {
  size_t slot = 0;
  size_t offset = 0;
  // What the key that was sought shares with the entry before this place, and with the entry here.
  size_t shared_before = 0;
  size_t shared_here = 0;
  bool found = false;
};

// An item that shares more with its predecessor than `key` does is still less than `key`, and one
// that shares less is greater. So only few items are compared, and no key is put together.
KeyLeaf::Place KeyLeaf::Locate(std::string_view key) const {
  // A leaf is seldom in the CPU cache, and the loop would wait for each cache line in turn.
  for (size_t i = 0; i < items_.size(); i += kCacheLineBytes) __builtin_prefetch(&items_[i]);
  Place place;
  for (; place.slot < slots_.size(); ++place.slot) {
    const Item item = Item::At(&items_[place.offset]);
    place.shared_here = item.shared;
    if (item.shared < place.shared_before) break;
    if (item.shared == place.shared_before) {
      const std::string_view rest = key.substr(item.shared);
      const size_t same = SharedBytes(rest, item.rest);
      const int order = item.rest.substr(same, 1).compare(rest.substr(same, 1));
      place.shared_here += same;
      place.found = order == 0;
      if (order >= 0) break;
      place.shared_before = place.shared_here;
    }
    place.offset = item.end() - items_.data();
  }
  return place;
}

KeyEntry KeyLeaf::EntryAt(const Place& place, std::string_view key) const {
  if (!place.found) return {{}, key, {}};
  const Slot& slot = slots_[place.slot];
  return {Item::At(&items_[place.offset]).State(slot.checksum), key, slot.changes};
}

std::string KeyLeaf::FirstKey() const { return std::string(Item::At(items_.data()).rest); }

KeyEntry KeyLeaf::Find(std::string_view key) const { return EntryAt(Locate(key), key); }

bool KeyLeaf::Visit(std::string_view first, KeyVisitor visit) const {
  const Place place = Locate(first);
  std::string key(first.substr(0, place.shared_before));
  const char* next = items_.data() + place.offset;
  for (const Slot& slot : std::span(slots_).subspan(place.slot)) {
    const Item item = Item::At(next);
    item.Extend(key);
    if (!visit({item.State(slot.checksum), key, slot.changes})) return false;
    next = item.end();
  }
  return true;
}

int64_t KeyLeaf::CountLive(Revision revision) const {
  return std::ranges::count_if(slots_, [&](const Slot& slot) {
    return KeyEntry{{}, {}, slot.changes}.PutAt(revision) != nullptr;
  });
}

void KeyLeaf::Append(std::string_view key, KeyUpdater update) {
  const Place place = Locate(key);
  const KeyUpdate next = update(EntryAt(place, key));
  if (!place.found) return Insert(place, key, next);

  slots_[place.slot].changes.push_back(next.change);
  slots_[place.slot].checksum = next.state.checksum;
  const Item old = Item::At(&items_[place.offset]);
  ItemBytes bytes;
  Item{old.shared, old.rest, ViewOf(EncodeNumbers(next.state))}.AppendTo(bytes);
  Splice(place.offset, old.end() - &items_[place.offset], ViewOf(bytes));
}

void KeyLeaf::Insert(const Place& place, std::string_view key, const KeyUpdate& update) {
  ItemBytes bytes;
  Item{place.shared_before, key.substr(place.shared_before), ViewOf(EncodeNumbers(update.state))}
      .AppendTo(bytes);
  size_t replaced = 0;
  // The next key may share more with the new key than with its former predecessor.
  if (place.slot < slots_.size()) {
    const Item old = Item::At(&items_[place.offset]);
    Item{place.shared_here, old.rest.substr(place.shared_here - old.shared), old.numbers}.AppendTo(
        bytes);
    replaced = old.end() - &items_[place.offset];
  }
  Splice(place.offset, replaced, ViewOf(bytes));

  if (slots_.size() == slots_.capacity()) slots_.reserve(slots_.size() + kSpareSlots);
  slots_.insert(slots_.begin() + place.slot, {{update.change}, update.state.checksum});
}

// Replaces `size` bytes at `offset`.
void KeyLeaf::Splice(size_t offset, size_t size, std::string_view bytes) {
  if (bytes.size() > size) {
    const size_t total = items_.size() + bytes.size() - size;
    if (total > items_.capacity()) items_.reserve(total + kSpareBytes);
    items_.insert(items_.begin() + offset, bytes.size() - size, 0);
  } else {
    items_.erase(items_.begin() + offset, items_.begin() + offset + size - bytes.size());
  }
  bytes.copy(&items_[offset], bytes.size());
}

KeyLeaf KeyLeaf::Take(size_t begin, size_t end) {
  KeyLeaf taken;
  ItemBytes bytes;
  std::string key;
  std::string last_taken;
  const char* next = items_.data();
  for (size_t slot = 0; slot < end; ++slot) {
    const Item item = Item::At(next);
    item.Extend(key);
    next = item.end();
    if (slot < begin || slots_[slot].changes.empty()) continue;
    const size_t shared = SharedBytes(key, last_taken);
    Item{shared, std::string_view(key).substr(shared), item.numbers}.AppendTo(bytes);
    taken.slots_.push_back(std::move(slots_[slot]));
    last_taken = key;
  }
  taken.slots_.shrink_to_fit();
  taken.items_.assign(bytes.begin(), bytes.end());
  return taken;
}

KeyLeaf KeyLeaf::TakeUpperHalf() {
  KeyLeaf upper = Take(size() / 2, size());
  *this = Take(0, size() / 2);
  return upper;
}

int64_t KeyLeaf::Prune(Revision compacted, int64_t budget, DroppedVisitor on_dropped) {
  int64_t dropped = 0;
  bool emptied = false;
  std::string key;
  const char* next_item = items_.data();
  for (auto slot = slots_.begin(); slot != slots_.end() && dropped < budget; ++slot) {
    const Item item = Item::At(next_item);
    item.Extend(key);
    next_item = item.end();
    auto& changes = slot->changes;
    const size_t most = std::max<size_t>(budget - dropped, changes.size() / kLeastShareDropped);
    const size_t count = std::min(KeyEntry{{}, {}, changes}.CountHidden(compacted), most);
    if (count == 0) continue;
    for (size_t i = 0; i < count; ++i) on_dropped(key, changes[i]);
    changes.erase(changes.begin(), changes.begin() + count);
    if (changes.size() <= changes.capacity() / 2) changes.shrink_to_fit();
    dropped += static_cast<int64_t>(count);
    emptied = emptied || changes.empty();
  }
  if (emptied) *this = Take(0, size());
  return dropped;
}

}  // namespace quorate::store
