#include "member/replica/leader/log_feeder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "member/common/base/log.h"
#include "member/raft/term_history.h"

namespace quorate::replica {
namespace {

constexpr uint64_t kSegmentsAhead = 2;

// Checksums cannot tell an entry of this log from one that was replaced, but its term can.
absl::Status CheckTerms(const std::deque<api::Entry>& entries, const api::TermHistory& terms) {
  for (const api::Entry& entry : entries) {
    const api::Position* start = raft::TermStartAt(terms, LogIndex{entry.index()});
    if (start != nullptr && start->term() == entry.term()) continue;
    return absl::DataLossError(fmt::format(
        "the log is damaged: its entry {} on disk is of term {}, unlike the committed one",
        entry.index(), entry.term()));
  }
  return absl::OkStatus();
}

// A member of format 1 acknowledges entries however many it has left to apply, so reads stay near
// what the member has applied. They also wait for the next tick if the log was just trimmed.
bool IsReadDue(const raft::PeerView& peer, const wal::Catalog& catalog) {
  if (!peer.read_from) return false;
  const auto wanted = catalog.Locate(*peer.read_from);
  const auto applying = catalog.Locate(peer.applied + 1);
  return wanted && applying && wanted->segment.number <= applying->segment.number + kSegmentsAhead;
}

}  // namespace

void LogFeeder::Advance() {
  const raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr) return read_at_.clear();
  if (reading_) return;
  // Members take turns.
  std::optional<raft::PeerView> chosen;
  for (const raft::PeerView& peer : leadership->Peers()) {
    if (!IsReadDue(peer, wal_.catalog())) continue;
    if (!chosen || read_at_[peer.id] < read_at_[chosen->id]) chosen = peer;
  }
  if (chosen) Read(chosen->id, *chosen->read_from);
}

void LogFeeder::Read(MemberId peer, LogIndex from) {
  const raft::Log& log = context_.core.log();
  const Instant before = std::exchange(read_at_[peer], context_.now);
  if (before == Instant{} || context_.now - before > context_.options.request_timeout()) {
    LogInfo("sending entries from the log on disk peer={:x} from={} last={}", Raw(peer), Raw(from),
            Raw(log.last().index));
  }
  reading_ = true;
  using Entries = absl::StatusOr<std::deque<api::Entry>>;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots,
      [&wal = wal_, from, through = std::min(log.committed(), log.durable()),
       terms = log.terms()]() -> Entries {
        Entries entries = wal.ReadEntries(from, through);
        if (entries.ok()) QUORATE_RETURN_IF_ERROR(CheckTerms(*entries, terms));
        return entries;
      },
      [this, peer](Entries entries) {
        if (!entries.ok()) return context_.fail(entries.status());
        reading_ = false;
        context_.stats.log_entries_read += entries->size();
        if (raft::Leadership* leadership = context_.core.leadership()) {
          leadership->OnEntriesRead(peer, *std::move(entries));
        }
      });
}

}  // namespace quorate::replica
