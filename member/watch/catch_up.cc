#include "member/watch/catch_up.h"

#include <algorithm>

#include "member/replica/replica.h"
#include "member/watch/session.h"

namespace quorate::watch {
namespace {

// A step is one page for one watcher.
constexpr int kStepsPerBacklog = 256;
constexpr int kStepsPerRun = 1024;
// A page holds whole revisions, and one of those can have any number of events.
constexpr size_t kEventsPerRun = 1 << 19;

// A response ends with the revision that takes it past this.
constexpr size_t kBatchBytes = 1 << 20;

struct Replaced {
  size_t position;
  Revision revision;
  store::KeyChange put;
  std::optional<std::string> record;
};

// Only the revision `first` has been measured, so only it is read whole.
absl::Status ReadReplaced(const engine::Reader& reader, Revision first,
                          std::vector<Replaced>& wanted) {
  mvccpb::KeyValue record;
  size_t bytes = 0;
  for (Replaced& one : wanted) {
    if (one.revision != first && bytes >= kBatchBytes) break;
    QUORATE_RETURN_IF_ERROR(store::ReadChange(reader, one.put, record));
    one.record = record.SerializeAsString();
    bytes += one.record->size();
  }
  return absl::OkStatus();
}

struct BatchSize {
  // The first revision that the watcher cannot be sent now. After the page, if there is none.
  Revision end;
  // More than its events take when encoded.
  size_t bytes;
};

BatchSize MeasureBatch(const Page& page, const std::vector<size_t>& positions,
                       const Watcher& watcher) {
  const size_t most = watcher.session->max_whole_bytes();
  size_t bytes = 0;
  BatchSize before_revision{0, 0};
  for (const size_t position : positions) {
    const Event& event = page[position];
    if (event.revision != before_revision.end) before_revision = {event.revision, bytes};
    bytes += event.bytes();
    if (before_revision.bytes >= kBatchBytes || bytes > most ||
        (watcher.style.previous && !event.previous)) {
      return before_revision;
    }
  }
  return {page.last() + 1, bytes};
}

// Whether the first revision is too large to send whole, once its replaced values are read.
bool BeginsLarge(const store::History& history, const Page& page,
                 const std::vector<size_t>& positions, const Watcher& watcher) {
  const size_t most = watcher.session->max_whole_bytes();
  size_t bytes = 0;
  for (const size_t position : positions) {
    const Event& event = page[position];
    if (event.revision != page[positions.front()].revision || bytes > most) break;
    bytes += event.bytes();
    if (!watcher.style.previous || event.previous) continue;
    if (const store::KeyChange* put = history.Replaced(event.key, event.revision, event.deleted)) {
      bytes += put->bytes;
    }
  }
  return bytes > most;
}

}  // namespace

void CatchUp::Add(Watcher& watcher) {
  Backlog& backlog = watcher.session->backlog();
  watcher.state = Watcher::State::kBehind;
  watcher.place = backlog.watchers.insert(backlog.watchers.end(), &watcher);
  ++size_;
  if (!watcher.session->congested()) Wake(backlog);
}

void CatchUp::Remove(Watcher& watcher) {
  Backlog& backlog = watcher.session->backlog();
  backlog.watchers.erase(watcher.place);
  if (backlog.watchers.empty()) Dequeue(backlog);
  if (--size_ == 0) pages_.Clear();
}

void CatchUp::Wake(Backlog& backlog) {
  if (backlog.watchers.empty() || backlog.queue != nullptr) return;
  Enqueue(backlog, ready_, /*first=*/false);
  RunLater();
}

void CatchUp::Enqueue(Backlog& backlog, std::list<Backlog*>& queue, bool first) {
  backlog.queue = &queue;
  backlog.place = queue.insert(first ? queue.begin() : queue.end(), &backlog);
}

void CatchUp::Dequeue(Backlog& backlog) {
  if (backlog.queue != nullptr) std::exchange(backlog.queue, nullptr)->erase(backlog.place);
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
  for (int steps = 0; !halted_;) {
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

// Returns how many steps it made. A backlog keeps its turn to read until it has made one, because
// a page that was read for it might be dropped before its next turn.
int CatchUp::Serve(Backlog& backlog, bool has_turn) {
  Dequeue(backlog);
  Session& session = *backlog.watchers.front()->session;
  for (int steps = 0; steps < kStepsPerBacklog && events_searched_ < kEventsPerRun; ++steps) {
    if (session.congested()) return steps;
    const bool may_read = !reading_ && (waiting_.empty() || (has_turn && steps == 0));
    if (!Step(*backlog.watchers.front(), may_read)) {
      Enqueue(backlog, waiting_, /*first=*/may_read);
      return steps;
    }
    if (backlog.watchers.empty()) {
      session.OnCaughtUp();
      return steps;
    }
  }
  Wake(backlog);
  return kStepsPerBacklog;
}

// Returns false if it needs a read first, and starts that if it may.
bool CatchUp::Step(Watcher& watcher, bool may_read) {
  const store::History& history = replica_.store().history();
  if (watcher.next < history.compacted()) {
    Remove(watcher);
    watcher.session->OnCompacted(watcher);
    return true;
  }
  SkipAhead(watcher);
  if (watcher.next <= history.revision() && !Feed(watcher, may_read)) return false;
  if (watcher.next <= history.revision()) {
    std::list<Watcher*>& turns = watcher.session->backlog().watchers;
    turns.splice(turns.end(), turns, watcher.place);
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
  const store::KeyEntry* entry = history.index().Find(watcher.key);
  if (entry == nullptr) return;
  const auto change =
      std::ranges::lower_bound(entry->changes, from, {}, &store::KeyChange::revision);
  if (change != entry->changes.end()) watcher.next = change->revision;
}

bool CatchUp::Feed(Watcher& watcher, bool may_read) {
  const std::shared_ptr<Page> page = pages_.Find(watcher.next);
  if (!page) {
    if (may_read) ReadPage(watcher.next);
    return false;
  }
  events_searched_ += page->size();
  const std::vector<size_t> positions = page->Select(watcher);
  const auto [end, bytes] = MeasureBatch(*page, positions, watcher);
  std::string events;
  events.reserve(bytes);
  Revision last = 0;
  for (const size_t position : positions) {
    if ((*page)[position].revision >= end) break;
    last = (*page)[position].revision;
    AppendEvent((*page)[position], watcher.style.previous, events);
  }
  watcher.next = end;
  if (!events.empty()) {
    watcher.session->SendEvents(watcher, last, events);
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
  const auto page = std::make_shared<Page>(first);
  const Revision last = pages_.EndOfGap(first, replica_.store().history().revision());
  Read([page, last](const engine::Reader& reader) { return page->Read(reader, last); },
       [this, page] { pages_.Add(page); });
}

void CatchUp::ReadPrevious(const std::shared_ptr<Page>& page,
                           const std::vector<size_t>& positions) {
  const store::History& history = replica_.store().history();
  const auto wanted = std::make_shared<std::vector<Replaced>>();
  for (const size_t position : positions) {
    const Event& event = (*page)[position];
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
         for (Replaced& one : *wanted) {
           if (one.record) page->SetPrevious(one.position, *std::move(one.record));
         }
       });
}

// It bypasses Replica::OffloadOrRefuse, which may refuse: there is never more than this one read.
void CatchUp::Read(absl::AnyInvocable<absl::Status(const engine::Reader&)> work,
                   absl::AnyInvocable<void()> then) {
  reading_ = true;
  const auto status = std::make_shared<absl::Status>();
  replica_.environment().executor.Offload(
      WorkerQueue::kReads,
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
