#include "member/watch/catch_up.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/replica/replica.h"
#include "member/watch/session.h"

namespace quorate::watch {
namespace {

// A step is one page for one watcher.
constexpr int kStepsPerSession = 256;
constexpr int kStepsPerRun = 1024;
// A page holds complete revisions, and a revision can have any number of events.
constexpr size_t kEventsPerRun = 1 << 19;

// A response ends with the revision that takes it over this size.
constexpr size_t kBatchBytes = 1 << 20;

struct ReplacedValue {
  size_t position;
  Revision revision;
  store::KeyChange put;
  std::optional<std::string> record;
};

// Only the size of the revision `first` is known to fit, so only that revision is always read
// completely.
absl::Status ReadReplaced(const engine::Reader& reader, Revision first,
                          std::vector<ReplacedValue>& wanted) {
  size_t bytes = 0;
  for (ReplacedValue& value : wanted) {
    if (value.revision != first && bytes >= kBatchBytes) break;
    QUORATE_RETURN_IF_ERROR(store::ReadRecord(reader, value.put, value.record.emplace()));
    bytes += value.record->size();
  }
  return absl::OkStatus();
}

struct BatchSize {
  // The first revision that cannot be sent now, or the revision after the page.
  Revision end;
  // An upper bound on the encoded size of the events.
  size_t bytes;
};

BatchSize MeasureBatch(const HistoryPage& page, const std::vector<size_t>& positions,
                       const Watcher& watcher) {
  const size_t limit = watcher.session->max_unsplit_bytes();
  size_t bytes = 0;
  BatchSize before_revision{0, 0};
  for (const size_t position : positions) {
    const etcd::EncodedEvent& event = page[position];
    if (event.revision != before_revision.end) before_revision = {event.revision, bytes};
    bytes += event.bytes();
    if (before_revision.bytes >= kBatchBytes || bytes > limit ||
        (watcher.event_options.previous && !event.previous)) {
      return before_revision;
    }
  }
  return {page.last() + 1, bytes};
}

// Whether the first revision, with its replaced values, is too large to send in one piece.
bool BeginsLarge(const store::History& history, const HistoryPage& page,
                 const std::vector<size_t>& positions, const Watcher& watcher) {
  const size_t limit = watcher.session->max_unsplit_bytes();
  size_t bytes = 0;
  for (const size_t position : positions) {
    const etcd::EncodedEvent& event = page[position];
    if (event.revision != page[positions.front()].revision || bytes > limit) break;
    bytes += event.bytes();
    if (!watcher.event_options.previous || event.previous) continue;
    if (const store::KeyChange* put = history.Replaced(event.key, event.revision, event.deleted)) {
      bytes += put->bytes;
    }
  }
  return bytes > limit;
}

}  // namespace

void CatchUp::Add(Watcher& watcher) {
  WatchersBehind& behind = watcher.session->behind();
  watcher.state = Watcher::State::kBehind;
  watcher.list_position = behind.watchers.insert(behind.watchers.end(), &watcher);
  ++size_;
  if (!watcher.session->congested()) Wake(behind);
}

void CatchUp::Remove(Watcher& watcher) {
  WatchersBehind& behind = watcher.session->behind();
  behind.watchers.erase(watcher.list_position);
  if (behind.watchers.empty()) Dequeue(behind);
  if (--size_ == 0) pages_.Clear();
}

void CatchUp::Wake(WatchersBehind& behind) {
  if (behind.watchers.empty() || behind.queue != nullptr) return;
  Enqueue(behind, ready_, /*first=*/false);
  RunLater();
}

void CatchUp::Enqueue(WatchersBehind& behind, std::list<WatchersBehind*>& queue, bool first) {
  behind.queue = &queue;
  behind.list_position = queue.insert(first ? queue.begin() : queue.end(), &behind);
}

void CatchUp::Dequeue(WatchersBehind& behind) {
  if (behind.queue != nullptr) std::exchange(behind.queue, nullptr)->erase(behind.list_position);
}

void CatchUp::RunLater() {
  if (std::exchange(run_due_, true)) return;
  replica_.environment().executor.Defer([this] {
    run_due_ = false;
    Run();
  });
}

void CatchUp::Run() {
  events_searched_ = 0;
  for (int steps = 0; !halted_ && !replica_.store().following().copying();) {
    const bool may_read = !reading_ && !waiting_.empty();
    if (!may_read && ready_.empty()) break;
    if (steps >= kStepsPerRun || events_searched_ >= kEventsPerRun) {
      RunLater();
      break;
    }
    steps += 1 + Serve(*(may_read ? waiting_ : ready_).front(), may_read);
  }
  pages_.Trim();
}

// Returns the number of steps that it made. A session keeps its turn to read until it has made a
// step. Otherwise the page that was read for the session might be evicted before its next turn.
int CatchUp::Serve(WatchersBehind& behind, bool has_turn) {
  Dequeue(behind);
  Session& session = *behind.watchers.front()->session;
  for (int steps = 0; steps < kStepsPerSession && events_searched_ < kEventsPerRun; ++steps) {
    if (session.congested()) return steps;
    const bool may_read = !reading_ && (waiting_.empty() || (has_turn && steps == 0));
    if (!Step(*behind.watchers.front(), may_read)) {
      Enqueue(behind, waiting_, /*first=*/may_read);
      return steps;
    }
    if (behind.watchers.empty()) {
      session.OnCaughtUp();
      return steps;
    }
  }
  Wake(behind);
  return kStepsPerSession;
}

// Returns false if the watcher needs a read first. With `may_read`, it also starts that read.
bool CatchUp::Step(Watcher& watcher, bool may_read) {
  const store::History& history = replica_.store().history();
  if (watcher.next < history.compacted()) {
    Remove(watcher);
    watcher.session->OnCompacted(watcher);
    return true;
  }
  SkipAhead(watcher);
  if (watcher.next <= history.revision() && !SendFromHistory(watcher, may_read)) return false;
  if (watcher.next <= history.revision()) {
    std::list<Watcher*>& queue = watcher.session->behind().watchers;
    queue.splice(queue.end(), queue, watcher.list_position);
    return true;
  }
  Remove(watcher);
  watcher.state = Watcher::State::kLive;
  index_.Add(watcher);
  return true;
}

// The store's index knows when one key changed, so the history in between need not be read.
void CatchUp::SkipAhead(Watcher& watcher) const {
  if (!watcher.range().single()) return;
  const store::History& history = replica_.store().history();
  const Revision from = std::exchange(watcher.next, history.revision() + 1);
  const std::span<const store::KeyChange> changes = history.index().Find(watcher.key).changes;
  const auto change = std::ranges::lower_bound(changes, from, {}, &store::KeyChange::revision);
  if (change != changes.end()) watcher.next = change->revision;
}

bool CatchUp::SendFromHistory(Watcher& watcher, bool may_read) {
  const std::shared_ptr<HistoryPage> page = pages_.Find(watcher.next);
  if (!page) {
    if (may_read) ReadPage(watcher.next);
    return false;
  }
  QUORATE_CHECK(page->first() <= watcher.next && watcher.next <= page->last(),
                "a watcher is served from the wrong page: next={} first={} last={}", watcher.next,
                page->first(), page->last());
  events_searched_ += page->size();
  const std::vector<size_t> positions = page->Select(watcher);
  const auto [end, bytes] = MeasureBatch(*page, positions, watcher);
  std::string events;
  events.reserve(bytes);
  Revision last = 0;
  for (const size_t position : positions) {
    if ((*page)[position].revision >= end) break;
    last = (*page)[position].revision;
    etcd::AppendEvent((*page)[position], watcher.event_options.previous, events);
    ++replica_.stats().watch_events;
  }
  watcher.next = end;
  if (!events.empty()) {
    watcher.session->SendEvents(watcher, (*page)[positions.front()].revision, last, events);
  } else if (!positions.empty()) {
    if (!BeginsLarge(replica_.store().history(), *page, positions, watcher)) {
      if (may_read) ReadPrevious(page, positions);
      return false;
    }
    watcher.next = end + 1;
    watcher.session->SendLarge(watcher, page, positions.front());
  }
  return true;
}

void CatchUp::ReadPage(Revision first) {
  const Revision compacted = replica_.store().history().compacted();
  QUORATE_CHECK(first >= compacted,
                "reading compacted history would skip events: first={} compacted={}", first,
                compacted);
  const auto page = std::make_shared<HistoryPage>(first);
  const Revision last = pages_.EndOfGap(first, replica_.store().history().revision());
  Read([page, last](const engine::Reader& reader) { return page->Read(reader, last); },
       [this, page] {
         const absl::Status intact = page->Verify(replica_.store().history());
         intact.ok() ? pages_.Add(page) : replica_.Fail(intact);
       });
}

void CatchUp::ReadPrevious(const std::shared_ptr<HistoryPage>& page,
                           const std::vector<size_t>& positions) {
  const store::History& history = replica_.store().history();
  const auto wanted = std::make_shared<std::vector<ReplacedValue>>();
  for (const size_t position : positions) {
    const etcd::EncodedEvent& event = (*page)[position];
    if (event.previous) continue;
    if (const store::KeyChange* put = history.Replaced(event.key, event.revision, event.deleted)) {
      wanted->push_back({position, event.revision, *put, std::nullopt});
    } else {
      page->SetPrevious(position, "");
    }
  }
  const Revision first = (*page)[positions.front()].revision;
  Read([wanted,
        first](const engine::Reader& reader) { return ReadReplaced(reader, first, *wanted); },
       [page, wanted] {
         for (ReplacedValue& value : *wanted) {
           if (value.record) page->SetPrevious(value.position, *std::move(value.record));
         }
       });
}

// This does not use Replica::OffloadOrRefuse, since it must not be refused. There is at most one
// such read at a time.
void CatchUp::Read(absl::AnyInvocable<absl::Status(const engine::Reader&)> work,
                   absl::AnyInvocable<void()> then) {
  reading_ = true;
  const auto status = std::make_shared<absl::Status>();
  replica_.environment().executor.Offload(
      WorkerQueue::kWatches,
      [status, view = replica_.store().View(), work = std::move(work)]() mutable {
        *status = work(*view);
      },
      [this, status, then = std::move(then)]() mutable {
        reading_ = false;
        if (!status->ok()) return replica_.Fail(*status);
        if (size_ == 0) return;
        then();
        Run();
      });
}

}  // namespace quorate::watch
