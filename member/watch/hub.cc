#include "member/watch/hub.h"

#include <algorithm>
#include <array>

#include "member/watch/session.h"

namespace quorate::watch {
namespace {

// Watchers that need more replaced values than this from one batch get them beside the loop.
constexpr size_t kMaxInlineReads = 256;
// For one batch, beyond what a few watchers of all its events take.
constexpr int64_t kMaxInlineMatches = 1 << 20;
constexpr int64_t kInlineMatchesPerEvent = 4;

std::pair<bool, uint64_t> AuthVersion(const store::Auth& auth) {
  return {auth.enabled(), auth.revision()};
}

}  // namespace

Hub::Hub(replica::Replica& replica, ClusterId cluster, size_t fragment_bytes,
         size_t max_whole_bytes)
    : replica_(replica),
      cluster_(cluster),
      fragment_bytes_(fragment_bytes),
      max_whole_bytes_(max_whole_bytes),
      catch_up_(replica, index_, pages_),
      revision_(store().history().revision()),
      judged_by_(AuthVersion(store().auth())) {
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
    AppendHeader(Header(revision).SerializeAsString(), header_);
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

// The group ends with its last watcher, and so no later event is matched with it.
void Hub::LeaveToCatchUp(WatcherIndex::Group& group, Revision revision) {
  for (Watcher* watcher : std::vector(group.watchers)) {
    FallBehind(*watcher, std::max(watcher->next, revision));
  }
}

void Hub::OnApplied() {
  // First, so that nothing written after a permission was revoked is sent under it.
  CheckPermissions();
  revision_ = store().history().revision();
  if (index_.empty() && catch_up_.size() == 0) return;
  reads_left_ = kMaxInlineReads;
  read_bytes_left_ = max_whole_bytes_;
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
  const Revision missed = std::exchange(revision_, store().history().revision()) + 1;
  for (Session* session : sessions_) {
    for (auto& [id, watcher] : session->watchers()) {
      const Revision next = std::max(watcher.next, missed);
      if (watcher.state == Watcher::State::kLive && next <= revision_) FallBehind(watcher, next);
    }
  }
}

void Hub::OnHalt() {
  halted_ = true;
  catch_up_.Halt();
}

void Hub::CheckPermissions() {
  const auto version = AuthVersion(store().auth());
  if (std::exchange(judged_by_, version) == version) return;
  for (Session* session : sessions_) session->CheckPermissions();
}

// `events` are those of one revision. They end up as the last of a page, where a watcher that
// falls behind finds them again.
void Hub::Publish(Events events) {
  const Revision revision = events.front().change.revision;
  Page& page = pages_.Tail(revision);
  std::vector<WatcherIndex::Group*> groups;
  for (const store::Event& event : events) {
    index_.Match(event.key, [&](WatcherIndex::Group& group) {
      if (group.events.empty()) groups.push_back(&group);
      matches_left_ -= group.events.empty() ? std::ssize(group.watchers) : 1;
      group.events.push_back(page.size());
    });
    page.Add(Event(event.change, event.key, event.record));
    if (matches_left_ >= 0) continue;
    for (WatcherIndex::Group* group : std::exchange(groups, {})) LeaveToCatchUp(*group, revision);
  }
  for (WatcherIndex::Group* group : groups) Deliver(*group, page, events);
  for (Watcher* watcher : std::exchange(fallen_, {})) FallBehind(*watcher, revision);
}

void Hub::Deliver(WatcherIndex::Group& group, Page& page, Events events) {
  const std::vector<size_t> positions = std::exchange(group.events, {});
  std::array<std::optional<std::string>, Style::kCount> encodings;
  size_t bytes = 0;
  for (const size_t position : positions) bytes += page[position].bytes();
  for (Watcher* watcher : group.watchers) {
    if (watcher->next > page.last()) continue;
    const Style style = watcher->style;
    std::optional<std::string>& encoded = encodings[style.number()];
    const bool must_wait = watcher->session->congested() || bytes > max_whole_bytes_;
    if (!encoded && !must_wait && (!style.previous || ReadPrevious(positions, page, events))) {
      encoded.emplace();
      for (const size_t position : positions) {
        if (style.Wants(page[position])) AppendEvent(page[position], style.previous, *encoded);
      }
    }
    if (encoded && encoded->empty()) continue;
    if (!encoded || must_wait) {
      fallen_.push_back(watcher);
    } else {
      watcher->session->SendEvents(*watcher, page.last(), *encoded);
    }
  }
}

// Returns false if that is left to CatchUp, which also meets any damage again and reports it.
bool Hub::ReadPrevious(const std::vector<size_t>& positions, Page& page, Events events) {
  const store::History& history = store().history();
  mvccpb::KeyValue record;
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
    if (!history.Read(*put, record).ok()) return false;
    page.SetPrevious(position, record.SerializeAsString());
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
