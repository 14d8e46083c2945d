#include "member/proxy/event_log.h"

#include <algorithm>
#include <utility>

#include "member/common/base/check.h"

namespace quorate::proxy {
namespace {

// A response ends with the revision that takes it over this size.
constexpr size_t kResponseBytes = 64 << 10;

}  // namespace

void EventLog::Add(etcd::EncodedEvent event) {
  QUORATE_CHECK(event.revision >= through_, "an event is out of order: revision={} through={}",
                event.revision, through_);
  through_ = event.revision;
  bytes_ += event.bytes();
  events_.push_back(std::move(event));
}

std::deque<etcd::EncodedEvent>::const_iterator EventLog::Find(Revision from) const {
  // Nearly every watcher wants nothing, or only the newest event.
  auto position = events_.end();
  for (int steps = 0; steps < 2; ++steps, --position) {
    if (position == events_.begin() || std::prev(position)->revision < from) return position;
  }
  return std::ranges::lower_bound(events_, from, {}, &etcd::EncodedEvent::revision);
}

std::optional<Revision> EventLog::NextFrom(Revision from) const {
  const auto event = Find(from);
  if (event == events_.end()) return std::nullopt;
  return event->revision;
}

EventLog::Batch EventLog::Encode(Revision from, Revision last, etcd::EventOptions options,
                                 std::string& out) const {
  Revision revision = 0;
  Revision appended = 0;
  for (auto event = Find(from); event != events_.end(); ++event) {
    const bool begins_revision = std::exchange(revision, event->revision) != event->revision;
    if (begins_revision && (revision > last || out.size() >= kResponseBytes)) {
      return {appended, revision};
    }
    if (!options.Wants(*event)) continue;
    etcd::AppendEvent(*event, options.previous, out);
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
  for (const etcd::EncodedEvent& event : events_) {
    left -= event.bytes();
    if (left < bytes) return DropBefore(event.revision);
  }
  DropBefore(through_ + 1);
}

}  // namespace quorate::proxy
