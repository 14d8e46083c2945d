#include "member/follow/leader/watch_lanes.h"

#include <algorithm>

#include "member/common/base/errors.h"

namespace quorate::follow {
namespace {

using etcdserverpb::WatchResponse;

constexpr size_t kMostLanes = 64;
constexpr size_t kMostWaitingBytes = 32 << 20;

}  // namespace

WatchLanes::WatchLanes(store::Revision first, EventRecords& records)
    : records_(records), next_(first) {
  Open(first);
}

void WatchLanes::Open(store::Revision first) {
  lanes_.push_back({++last_id_, first});
  etcdserverpb::WatchCreateRequest& create = *requests_.emplace_back().mutable_create_request();
  create.set_watch_id(last_id_);
  create.set_key(std::string(1, '\0'));
  create.set_range_end(std::string(1, '\0'));
  create.set_start_revision(first);
  // Otherwise one response may hold a thousand revisions of any size.
  create.set_fragment(true);
}

void WatchLanes::Cancel(const Lane& lane) {
  requests_.emplace_back().mutable_cancel_request()->set_watch_id(lane.id);
  for (const WatchResponse& response : lane.waiting) waiting_bytes_ -= response.ByteSizeLong();
}

absl::Status WatchLanes::Add(WatchResponse response) {
  // The refusal of a watcher has no id.
  if (response.watch_id() < 0) return records_.Add(response);
  const auto found = std::ranges::find(lanes_, response.watch_id(), &Lane::id);
  if (found == lanes_.end()) return absl::OkStatus();
  // New lanes leave a reference valid, but not an iterator.
  Lane& lane = *found;
  if (&lane == &lanes_.back()) Widen(response);
  waiting_bytes_ += response.ByteSizeLong();
  lane.waiting.push_back(std::move(response));
  QUORATE_RETURN_IF_ERROR(Drain());
  for (; waiting_bytes_ > kMostWaitingBytes; lanes_.pop_back()) Cancel(lanes_.back());
  return absl::OkStatus();
}

// The last lane will send the next batch itself.
void WatchLanes::Widen(const WatchResponse& response) {
  batch_bytes_ += response.ByteSizeLong();
  if (response.fragment()) return;
  const size_t bytes = std::exchange(batch_bytes_, 0);
  if (response.events().empty()) return;
  const store::Revision last = response.events().rbegin()->kv().mod_revision();
  const size_t most = std::min(kMostLanes, kMostWaitingBytes / 2 / bytes);
  if (last < lanes_.back().first || last > response.header().revision()) return;
  for (store::Revision ahead = kBatchRevisions;
       ahead < response.header().revision() - last && lanes_.size() < most;
       ahead += kBatchRevisions) {
    Open(last + ahead + 1);
  }
}

absl::Status WatchLanes::Drain() {
  while (!lanes_.front().waiting.empty()) {
    WatchResponse response = std::move(lanes_.front().waiting.front());
    lanes_.front().waiting.pop_front();
    waiting_bytes_ -= response.ByteSizeLong();
    auto& events = *response.mutable_events();
    const auto is_new = [&](const mvccpb::Event& event) {
      return event.kv().mod_revision() >= next_;
    };
    events.erase(events.begin(), std::ranges::find_if(events, is_new));
    QUORATE_RETURN_IF_ERROR(records_.Add(response));
    if (response.fragment() || events.empty()) continue;
    next_ = events.rbegin()->kv().mod_revision() + 1;
    for (; lanes_.size() > 1 && lanes_[1].first <= next_; lanes_.pop_front())
      Cancel(lanes_.front());
  }
  return absl::OkStatus();
}

}  // namespace quorate::follow
