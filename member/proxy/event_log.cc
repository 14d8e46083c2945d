#include "member/proxy/event_log.h"

#include <algorithm>

namespace quorate::proxy {
namespace {

// A response ends with the revision that takes it past this.
constexpr size_t kResponseBytes = 64 << 10;

}  // namespace

void EventLog::Add(etcd::Event event) {
  through_ = event.revision;
  bytes_ += event.bytes();
  events_.push_back(std::move(event));
}

std::deque<etcd::Event>::const_iterator EventLog::Find(Revision from) const {
  // Nearly every watcher wants nothing, or only the newest event.
  auto place = events_.end();
  for (int steps = 0; steps < 2; ++steps, --place) {
    if (place == events_.begin() || std::prev(place)->revision < from) return place;
  }
  return std::ranges::lower_bound(events_, from, {}, &etcd::Event::revision);
}

std::optional<Revision> EventLog::NextFrom(Revision from) const {
  const auto event = Find(from);
  if (event == events_.end()) return std::nullopt;
  return event->revision;
}

EventLog::Batch EventLog::Encode(Revision from, Revision last, etcd::Style style,
                                 std::string& out) const {
  Revision revision = 0;
  Revision appended = 0;
  for (auto event = Find(from); event != events_.end(); ++event) {
    const bool begins_revision = std::exchange(revision, event->revision) != event->revision;
    if (begins_revision && (revision > last || out.size() >= kResponseBytes)) {
      return {appended, revision};
    }
    if (!style.Wants(*event)) continue;
    etcd::AppendEvent(*event, style.previous, out);
    appended = revision;
  }
  return {appended, through_ + 1};
}

void EventLog::DropBefore(Revision revision) {
  for (; !events_.empty() && events_.front().revision < revision; events_.pop_front()) {
    first_ = events_.front().revision + 1;
    bytes_ -= events_.front().bytes();
  }
}

void EventLog::ShrinkTo(size_t bytes) {
  size_t left = bytes_;
  for (const etcd::Event& event : events_) {
    left -= event.bytes();
    if (left < bytes) return DropBefore(event.revision);
  }
  DropBefore(through_ + 1);
}

}  // namespace quorate::proxy
