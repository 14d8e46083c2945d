#include "member/follow/leader/copier.h"

#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/follow/leader/copy_diff.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::follow {
namespace {

using store::Table;

struct HistoryRun {
  api::SourceChanges changes;
  // Unset after the last run.
  std::optional<store::KeyChange> next;
};

Fetch<HistoryRun> ReadHistory(Context& context, std::shared_ptr<Scratch> scratch,
                              store::KeyChange from) {
  return context.Offload(
      WorkerQueue::kFollowing,
      [scratch = std::move(scratch), from]() -> absl::StatusOr<HistoryRun> {
        HistoryRun run;
        size_t bytes = 0;
        QUORATE_RETURN_IF_ERROR(scratch->records->ScanHistory(
            from, [&](store::KeyChange change, const mvccpb::KeyValue&, std::string_view value) {
              if (bytes >= kChunkBytes) {
                run.next = change;
                return false;
              }
              const std::string key = store::HistoryKey(change);
              bytes += key.size() + value.size();
              AddRecord(key, value, run.changes);
              return true;
            }));
        return run;
      });
}

// An archive has no settings until auth was first used. Those of the source replace these.
api::SourceChanges UntouchedAuth() {
  api::AuthSettings settings;
  settings.set_revision(1);
  api::SourceChanges changes;
  AddRecord(store::RecordKey(Table::kAuthSettings), settings.SerializeAsString(), changes);
  return changes;
}

Fetch<store::AuditRun> ReadKeys(Context& context, std::shared_ptr<Scratch> scratch,
                                store::KeyChange from) {
  constexpr size_t kKeysInRun = 4096;
  return context.Offload(
      WorkerQueue::kFollowing,
      [scratch = std::move(scratch), from]() -> absl::StatusOr<store::AuditRun> {
        store::AuditRun run;
        QUORATE_RETURN_IF_ERROR(scratch->records->ScanHistory(
            from,
            [&](store::KeyChange change, const mvccpb::KeyValue& record, std::string_view value) {
              if (run.records.size() == kKeysInRun) run.next = change;
              if (run.next) return false;
              run.records.push_back(
                  {change, record.key(), Checksum(store::StoredRecord(value).record)});
              return true;
            }));
        return run;
      });
}

Step Compare(Context& context, std::shared_ptr<Scratch> scratch, CopyDiff& diff) {
  for (std::optional<store::KeyChange> from = store::KeyChange(); from;) {
    QUORATE_AWAIT_VALUE_OR_RETURN(const store::AuditRun run, ReadKeys(context, scratch, *from));
    QUORATE_CO_RETURN_IF_ERROR(diff.See(run, context.store().history().index()));
    from = run.next;
  }
  QUORATE_CO_RETURN_IF_ERROR(diff.Finish());
  while (!diff.done()) {
    QUORATE_CO_RETURN_IF_ERROR(diff.FindVanished(context.store().history().index()));
    QUORATE_AWAIT_OR_RETURN(context.Sleep(Duration()));
  }
  co_return absl::OkStatus();
}

Step DeleteVanished(Leading& leading, const std::vector<std::string>& keys) {
  for (auto key = keys.begin(); key != keys.end();) {
    FollowCommand command;
    for (size_t bytes = 0; key != keys.end() && bytes < kChunkBytes / 8; bytes += key++->size()) {
      command.mutable_vanished()->add_keys(*key);
    }
    QUORATE_AWAIT_OR_RETURN(leading.Commit(std::move(command)));
  }
  co_return absl::OkStatus();
}

Step CopyHistory(Leading& leading, const SourceState& state) {
  Context& context = leading.context;
  std::optional<Fetch<HistoryRun>> reading;
  reading.emplace(ReadHistory(context, state.scratch, context.following().next_change()));
  for (uint64_t bytes = 0; reading;) {
    QUORATE_AWAIT_VALUE_OR_RETURN(HistoryRun run, *std::exchange(reading, std::nullopt));
    if (run.next) reading.emplace(ReadHistory(context, state.scratch, *run.next));
    bytes += run.changes.ByteSizeLong();
    QUORATE_AWAIT_OR_RETURN(leading.CommitChanges(std::move(run.changes)));
    leading.report.set_progress(fmt::format("copied {} MiB, to revision {} of {}", bytes >> 20,
                                            context.revision(), state.revision));
  }
  co_return absl::OkStatus();
}

}  // namespace

Fetch<OtherTables> ReadOtherTables(Context& context, std::shared_ptr<Scratch> scratch) {
  return context.Offload(
      WorkerQueue::kFollowing, [scratch = std::move(scratch)]() -> absl::StatusOr<OtherTables> {
        OtherTables tables;
        QUORATE_RETURN_IF_ERROR(
            scratch->records->ScanRest([&](std::string_view key, std::string_view value) {
              if (store::IsArchived(key))
                AddRecord(key, value,
                          Table{key.front()} == Table::kLeases ? tables.leases : tables.access);
              return absl::OkStatus();
            }));
        return tables;
      });
}

Step CopyIn(Leading& leading, SourceState state) {
  Context& context = leading.context;
  if (state.revision < context.revision()) {
    co_return absl::UnavailableError(
        fmt::format("the source's state has revision {}, and this cluster has {}", state.revision,
                    context.revision()));
  }
  CopyDiff diff(context.following().next_change(), state.compacted);
  if (!context.following().blank()) {
    leading.report.set_progress("comparing the source's state with the standby's");
    QUORATE_AWAIT_OR_RETURN(Compare(context, state.scratch, diff));
  }
  QUORATE_AWAIT_VALUE_OR_RETURN(OtherTables tables, ReadOtherTables(context, state.scratch));
  LogInfo("copying the source source={:x} from_revision={} to_revision={} vanished_keys={}",
          state.source_id, context.revision(), state.revision, diff.vanished().size());

  // Auth comes first, so that the cluster is never open while it holds the source's data.
  FollowCommand begin;
  begin.mutable_begin_copy()->set_source_id(state.source_id);
  begin.mutable_begin_copy()->set_compact_revision(state.compacted);
  begin.mutable_begin_copy()->set_bump(state.bump);
  *begin.mutable_changes() = UntouchedAuth();
  begin.mutable_changes()->MergeFrom(tables.access);
  begin.mutable_changes()->set_all_access_as_of(state.as_of);
  QUORATE_AWAIT_OR_RETURN(leading.Commit(std::move(begin)));

  QUORATE_AWAIT_OR_RETURN(DeleteVanished(leading, diff.vanished()));
  QUORATE_AWAIT_OR_RETURN(CopyHistory(leading, state));

  FollowCommand end;
  end.set_end_copy(state.revision);
  api::SourceChanges& last = *end.mutable_changes();
  last = std::move(tables.leases);
  last.set_all_leases(true);
  last.set_timeline(state.timeline);
  *last.mutable_point() = state.point;
  QUORATE_AWAIT_OR_RETURN(leading.Commit(std::move(end)));
  LogInfo("the copy is complete revision={}", state.revision);
  co_return absl::OkStatus();
}

}  // namespace quorate::follow
