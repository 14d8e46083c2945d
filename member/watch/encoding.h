// Watch responses in protobuf's wire format. A message is its fields end to end, so an event is
// encoded once, and each watcher's response only puts a few bytes in front of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/store/key_index.h"

namespace quorate::watch {

using store::Revision;

struct Event {
  // `record` is an encoded KeyValue, as the store keeps it.
  Event(store::KeyChange change, std::string_view key, std::string_view record);

  size_t bytes() const;

  Revision revision;
  bool deleted;
  std::string key;
  // The fields `type` and `kv` of an mvccpb::Event.
  std::string fields;
  // The KeyValue that it replaced, encoded. Empty if there is none; unset until someone needs it.
  std::optional<std::string> previous;
};

// What a watcher wants of the events in its range.
struct Style {
  static constexpr int kCount = 8;

  bool puts = true;
  bool deletes = true;
  bool previous = false;

  bool Wants(const Event& event) const { return event.deleted ? deletes : puts; }
  // Below kCount, and the same only for equal styles.
  int number() const { return (puts ? 1 : 0) + (deletes ? 2 : 0) + (previous ? 4 : 0); }
};

// Each appends one field of a WatchResponse. `previous` must be known if it is asked for.
void AppendHeader(std::string_view header, std::string& out);
void AppendWatchId(int64_t id, std::string& out);
void AppendFragmentFlag(std::string& out);
void AppendEvent(const Event& event, bool with_previous, std::string& out);

// What AppendEvent adds for `event` with a previous record of `previous_bytes`, which may be zero.
size_t EncodedSize(const Event& event, size_t previous_bytes);

// Cuts encoded events into pieces shorter than `limit`. An event that is too long stands alone.
std::vector<std::string_view> CutEvents(std::string_view events, size_t limit);
// The revision of the first of some encoded events.
Revision FirstRevision(std::string_view events);

}  // namespace quorate::watch
