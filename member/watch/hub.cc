#include "member/watch/hub.h"

#include <algorithm>
#include <array>

#include "member/engine/without_waiting.h"
#include "member/watch/session.h"

namespace quorate::watch {
namespace {

// Watchers that need more replaced values than this from one batch are left to CatchUp.
constexpr size_t kMaxInlineReads = 256;
// The limit for one batch is kMaxInlineMatches, plus kInlineMatchesPerEvent for each event.
constexpr int64_t kMaxInlineMatches = 1 << 20;
constexpr int64_t kInlineMatchesPerEvent = 4;

std::pair<bool, uint64_t> AuthVersion(const store::Auth& auth) {
  return {auth.enabled(), auth.revision()};
}

}  // namespace

Hub::Hub(replica::Replica& replica, ClusterId cluster, size_t fragment_bytes,
         size_t max_unsplit_bytes)
    : replica_(replica),
      cluster_(cluster),
      fragment_bytes_(fragment_bytes),
      max_unsplit_bytes_(max_unsplit_bytes),
      catch_up_(replica, index_, pages_),
      revision_(store().history().revision()),
      auth_version_(AuthVersion(store().auth())) {
  replica_.AddObserver(this);
  NotifyProgressLater();
}

Hub::~Hub() { replica_.RemoveObserver(this); }

etcdserverpb::ResponseHeader Hub::Header(Revision revision) const {
  etcdserverpb::ResponseHeader header;
  header.set_cluster_id(Raw(cluster_));
  header.set_member_id(Raw(replica_.id()));
  header.set_revision(revision);
  header.set_raft_term(Raw(replica_.core().term()));
  return header;
}

std::string_view Hub::EncodedHeader(Revision revision) {
  const std::pair wanted(revision, replica_.core().term());
  if (std::exchange(header_for_, wanted) != wanted) {
    header_.clear();
    etcd::AppendHeader(Header(revision).SerializeAsString(), header_);
  }
  return header_;
}

void Hub::Add(Watcher& watcher) {
  ++watcher_count_;
  weight_ += watcher.weight();
  if (watcher.next <= revision_) return catch_up_.Add(watcher);
  index_.Add(watcher);
}

void Hub::Remove(Watcher& watcher) {
  --watcher_count_;
  weight_ -= watcher.weight();
  if (watcher.state == Watcher::State::kLive) index_.Remove(watcher);
  if (watcher.state == Watcher::State::kBehind) catch_up_.Remove(watcher);
}

void Hub::FallBehind(Watcher& watcher, Revision next) {
  index_.Remove(watcher);
  watcher.next = next;
  catch_up_.Add(watcher);
}

// The group is deleted with its last watcher, so no later event is matched with it.
void Hub::LeaveToCatchUp(WatcherIndex::Group& group, Revision revision) {
  for (Watcher* watcher : std::vector(group.watchers)) {
    FallBehind(*watcher, std::max(watcher->next, revision));
  }
}

void Hub::OnApplied() {
  if (store().applied_batch().follow.discontinuous || store().following().copying())
    return OnSnapshot();
  // Check first, so that a revoked permission never lets through a later write.
  CheckPermissions();
  revision_ = store().history().revision();
  if (index_.empty() && catch_up_.size() == 0) return;
  reads_left_ = kMaxInlineReads;
  read_bytes_left_ = max_unsplit_bytes_;
  matches_left_ =
      kMaxInlineMatches + kInlineMatchesPerEvent * std::ssize(store().applied_batch().events);
  for (Events rest = store().applied_batch().events; !rest.empty();) {
    const auto end = std::ranges::partition_point(rest, [&](const store::Event& event) {
      return event.change.revision == rest.front().change.revision;
    });
    Publish({rest.begin(), end});
    rest = {end, rest.end()};
  }
  DropPages();
}

void Hub::DropPages() {
  if (catch_up_.size() == 0) return pages_.Clear();
  pages_.Trim();
}

void Hub::DropPagesLater() {
  replica_.environment().executor.Defer([this] { DropPages(); });
}

void Hub::OnSnapshot() {
  CheckPermissions();
  // Watchers stay where they are until a standby's copy is complete.
  if (store().following().copying()) return;
  catch_up_.Resume();
  const Revision missed = std::exchange(revision_, store().history().revision()) + 1;
  // The revision comes from a peer. If it is lower than ours, that must not fail a check later.
  const bool went_back = revision_ + 1 < missed;
  if (went_back) pages_.Clear();
  for (Session* session : sessions_) {
    for (auto& [id, watcher] : session->watchers()) {
      if (went_back) watcher.sent_through = std::min(watcher.sent_through, revision_);
      const Revision next = std::max(watcher.next, missed);
      if (watcher.state == Watcher::State::kLive && next <= revision_) FallBehind(watcher, next);
    }
  }
}

void Hub::VisitBehind(absl::FunctionRef<void(const Watcher&, Revision)> visit) const {
  if (behind_count() == 0) return;
  for (Session* session : sessions_) {
    for (const Watcher* watcher : session->behind().watchers) {
      visit(*watcher, std::max<Revision>(revision_ - watcher->next + 1, 0));
    }
  }
}

void Hub::OnHalt() {
  halted_ = true;
  catch_up_.Halt();
}

void Hub::CheckPermissions() {
  const auto version = AuthVersion(store().auth());
  if (std::exchange(auth_version_, version) == version) return;
  for (Session* session : sessions_) session->CheckPermissions();
}

// `events` are one revision. They are appended to a page, where a watcher that falls behind finds
// them.
void Hub::Publish(Events events) {
  const Revision revision = events.front().change.revision;
  HistoryPage& page = pages_.Tail(revision);
  std::vector<WatcherIndex::Group*> groups;
  for (const store::Event& event : events) {
    index_.Match(event.key, [&](WatcherIndex::Group& group) {
      if (group.events.empty()) groups.push_back(&group);
      matches_left_ -= group.events.empty() ? std::ssize(group.watchers) : 1;
      group.events.push_back(page.size());
    });
    page.Add(
        etcd::EncodedEvent(event.change.revision, event.change.deleted, event.key, event.record()));
    if (matches_left_ >= 0) continue;
    for (WatcherIndex::Group* group : std::exchange(groups, {})) LeaveToCatchUp(*group, revision);
  }
  for (WatcherIndex::Group* group : groups) Deliver(*group, page, events);
  for (Watcher* watcher : std::exchange(falling_behind_, {})) FallBehind(*watcher, revision);
}

void Hub::Deliver(WatcherIndex::Group& group, HistoryPage& page, Events events) {
  const std::vector<size_t> positions = std::exchange(group.events, {});
  std::array<std::optional<std::string>, etcd::EventOptions::kCount> encodings;
  std::array<size_t, etcd::EventOptions::kCount> counts{};
  size_t bytes = 0;
  for (const size_t position : positions) bytes += page[position].bytes();
  // The page grows by the replaced values that are read for these events.
  const size_t page_bytes = page.bytes();
  for (Watcher* watcher : group.watchers) {
    if (watcher->next > page.last()) continue;
    const etcd::EventOptions options = watcher->event_options;
    std::optional<std::string>& encoded = encodings[options.number()];
    const bool must_wait = watcher->session->congested() || bytes > max_unsplit_bytes_;
    if (!encoded && !must_wait && (!options.previous || ReadPrevious(positions, page, events))) {
      encoded.emplace().reserve(bytes + page.bytes() - page_bytes);
      for (const size_t position : positions) {
        if (!options.Wants(page[position])) continue;
        etcd::AppendEvent(page[position], options.previous, *encoded);
        ++counts[options.number()];
      }
    }
    if (encoded && encoded->empty()) continue;
    if (!encoded || must_wait) {
      falling_behind_.push_back(watcher);
    } else {
      replica_.stats().watch_events += counts[options.number()];
      watcher->session->SendEvents(*watcher, page.last(), page.last(), *encoded);
    }
  }
}

// Returns false if the read is left to CatchUp. If the data is damaged, CatchUp reads it again and
// reports that.
bool Hub::ReadPrevious(const std::vector<size_t>& positions, HistoryPage& page, Events events) {
  const store::History& history = store().history();
  // The loop must not wait for a disk, which may hang.
  engine::WithoutWaiting scope;
  for (const size_t position : positions) {
    if (page[position].previous) continue;
    const store::KeyChange* put =
        history.Replaced(events[position - (page.size() - events.size())]);
    if (put == nullptr) {
      page.SetPrevious(position, "");
      continue;
    }
    if (reads_left_ == 0 || put->bytes > read_bytes_left_) return false;
    --reads_left_;
    read_bytes_left_ -= put->bytes;
    std::string record;
    if (!history.Read(*put, record).ok()) {
      reads_left_ = 0;
      return false;
    }
    page.SetPrevious(position, std::move(record));
  }
  return true;
}

void Hub::NotifyProgressLater() {
  replica_.environment().executor.After(replica_.options().watch_progress_interval, [this] {
    if (halted_) return;
    for (Session* session : sessions_) session->NotifyProgress();
    NotifyProgressLater();
  });
}

}  // namespace quorate::watch
