// Watch responses in protobuf's wire format. A message is a concatenation of its fields. So an
// event is encoded once, and each watcher's response only adds a few bytes in front of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/etcd/revision.h"

namespace quorate::etcd {

struct EncodedEvent {
  // `record` is an encoded KeyValue, as the store keeps it.
  EncodedEvent(Revision revision, bool deleted, std::string_view key, std::string_view record);

  size_t bytes() const;

  Revision revision;
  bool deleted;
  std::string key;
  // The fields `type` and `kv` of an mvccpb::Event.
  std::string fields;
  // The encoded KeyValue that the event replaced. Empty if there is none. Unset until a watcher
  // needs it.
  std::optional<std::string> previous;
};

// Which events in its range a watcher wants, and whether it wants `prev_kv`.
struct EventOptions {
  static constexpr int kCount = 8;

  bool puts = true;
  bool deletes = true;
  bool previous = false;

  bool Wants(const EncodedEvent& event) const { return event.deleted ? deletes : puts; }
  // A number below kCount that identifies this combination of options.
  int number() const { return (puts ? 1 : 0) + (deletes ? 2 : 0) + (previous ? 4 : 0); }
};

// Each appends one field of a WatchResponse. With `with_previous`, `event.previous` must be set.
void AppendHeader(std::string_view header, std::string& out);
void AppendWatchId(int64_t id, std::string& out);
void AppendFragmentFlag(std::string& out);
void AppendEvent(const EncodedEvent& event, bool with_previous, std::string& out);

// The size that AppendEvent appends if the previous record has `previous_bytes`, which may be zero.
size_t EncodedSize(const EncodedEvent& event, size_t previous_bytes);

// Splits encoded events into pieces shorter than `limit`. A longer event gets its own piece.
std::vector<std::string_view> SplitEvents(std::string_view events, size_t limit);
// The revision of the first event in `events`.
Revision FirstRevision(std::string_view events);

}  // namespace quorate::etcd
