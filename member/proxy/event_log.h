#pragma once

#include <deque>
#include <optional>
#include <string>

#include "member/common/etcd/watch_encoding.h"

namespace quorate::proxy {

using etcd::Revision;

// All the events of one range from the revision `first` through `through`, each encoded once.
class EventLog {
 public:
  explicit EventLog(Revision first) : first_(first), through_(first - 1) {}

  Revision first() const { return first_; }
  Revision through() const { return through_; }
  size_t bytes() const { return bytes_; }

  // Add all the events of a revision before the log is read again.
  void Add(etcd::EncodedEvent event);
  // There are no further events up to `revision`.
  void Extend(Revision revision) { through_ = std::max(through_, revision); }

  // The first revision from `from` on that has an event.
  std::optional<Revision> NextFrom(Revision from) const;

  struct Batch {
    // The revision of the last event that was appended, and the revision to continue from.
    Revision last = 0;
    Revision next = 0;
  };
  // Appends complete revisions, from `from` up to at most `last`, to `out`, until a response is
  // full.
  Batch Encode(Revision from, Revision last, etcd::EventOptions options, std::string& out) const;

  void DropBefore(Revision revision);
  // Drops the oldest revisions, as long as `bytes` or more remain.
  void ShrinkTo(size_t bytes);

 private:
  std::deque<etcd::EncodedEvent>::const_iterator Find(Revision from) const;

  std::deque<etcd::EncodedEvent> events_;
  Revision first_;
  Revision through_;
  size_t bytes_ = 0;
};

}  // namespace quorate::proxy
