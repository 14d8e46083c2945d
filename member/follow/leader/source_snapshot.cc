#include "member/follow/leader/source_snapshot.h"

#include "member/backup/archive/open.h"
#include "member/backup/etcd_snapshot/import.h"
#include "member/follow/leader/stop_on_exit.h"

namespace quorate::follow {
namespace {

using etcd_snapshot::SnapshotFile;

constexpr char kSnapshotName[] = "snapshot";

Step WriteBlobs(Context& context, std::shared_ptr<Scratch> scratch, uint64_t offset,
                std::string bytes) {
  return context.Offload(WorkerQueue::kFollowing,
                         [scratch = std::move(scratch), offset, bytes = std::move(bytes)] {
                           return scratch->Write(kSnapshotName, offset, bytes);
                         });
}

// The file is read out of order, so it must be on the disk first.
Fetch<std::shared_ptr<Scratch>> Download(Leading& leading) {
  Context& context = leading.context;
  std::shared_ptr<Scratch> scratch = Scratch::Make(context, WorkerQueue::kFollowing);
  std::string unwritten;
  std::optional<absl::Status> ended;
  etcdserverpb::SnapshotResponse response;
  std::unique_ptr<proxy::Upstream::Stream> stream;
  stream = leading.source->Open(
      "/etcdserverpb.Maintenance/Snapshot",
      [&](std::string_view bytes) {
        // A message that is skipped fails the file's SHA-256.
        if (proxy::Parse(bytes, response).ok()) unwritten += response.blob();
        if (unwritten.size() >= 4 * kChunkBytes) stream->Hold(true);
        context.Recheck();
      },
      [&](const absl::Status& status) {
        ended = status;
        context.Recheck();
      });
  stream->Send(etcdserverpb::SnapshotRequest());
  stream->HalfClose();
  for (uint64_t size = 0; !ended || !unwritten.empty();) {
    QUORATE_AWAIT_OR_RETURN(
        context.Until([&] { return ended || unwritten.size() >= kChunkBytes; }));
    if (ended) QUORATE_CO_RETURN_IF_ERROR(*ended);
    if (context.replica().space().tight) {
      co_return absl::ResourceExhaustedError(
          fmt::format("the leader's disk has no room for the source's snapshot{}", kMakeRoom));
    }
    const uint64_t offset = std::exchange(size, size + unwritten.size());
    std::string bytes = std::exchange(unwritten, {});
    stream->Hold(false);
    QUORATE_AWAIT_OR_RETURN(WriteBlobs(context, scratch, offset, std::move(bytes)));
    leading.report.set_progress(
        fmt::format("downloaded {} MiB of the source's snapshot", size >> 20));
  }
  QUORATE_CO_RETURN_IF_ERROR(*ended);
  co_return scratch;
}

// Verifies the downloaded file, and makes it the records of `scratch`. It stops early if the job is
// destroyed.
Fetch<etcd_snapshot::Revisions> OpenDownload(Context& context, std::shared_ptr<Scratch> scratch) {
  const StopOnExit stop;
  auto work = [scratch, stopped = stop.token()]() -> absl::StatusOr<etcd_snapshot::Revisions> {
    QUORATE_ASSIGN_OR_RETURN(auto opened,
                             scratch->connectors().open_file(scratch->Path(kSnapshotName)));
    auto input = etcd_snapshot::Watched(
        std::move(opened), [&records = scratch->records, stopped](uint64_t done, uint64_t total) {
          return records ? absl::OkStatus() : archive::ProgressUntil(stopped)(done, total);
        });
    QUORATE_ASSIGN_OR_RETURN(SnapshotFile file,
                             SnapshotFile::Open(*input, etcd_snapshot::DigestCheck::kRequired));
    QUORATE_ASSIGN_OR_RETURN(const etcd_snapshot::Revisions revisions,
                             etcd_snapshot::Import(file, [](std::string_view, std::string_view) {
                               return absl::OkStatus();
                             }));
    scratch->records = RecordsOf(std::move(input), std::move(file));
    return revisions;
  };
  QUORATE_AWAIT(auto result, context.Offload(WorkerQueue::kFollowing, std::move(work)));
  co_return result;
}

}  // namespace

Fetch<SourceState> ReadState(Leading& leading, uint64_t source_id) {
  SourceState state;
  state.source_id = source_id;
  state.as_of = leading.context.store().applied().index();
  // The snapshot must not be older than `as_of`.
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcdserverpb::ResponseHeader header,
                                leading.source->ReadHeader());
  if (header.cluster_id() != source_id)
    co_return absl::UnavailableError("the endpoints belong to several clusters");
  QUORATE_AWAIT_VALUE_OR_RETURN(state.scratch, Download(leading));
  leading.report.set_progress("reading the source's snapshot");
  QUORATE_AWAIT_VALUE_OR_RETURN(const etcd_snapshot::Revisions revisions,
                                OpenDownload(leading.context, state.scratch));
  state.revision = revisions.current;
  state.compacted = revisions.compacted;
  state.bump = revisions.bump;
  co_return state;
}

Fetch<api::SourceChanges> ReadAccess(Leading& leading) {
  QUORATE_AWAIT_OR_RETURN(StatusOf(leading.source->ReadHeader()));
  QUORATE_AWAIT(const auto scratch, Download(leading));
  leading.report.clear_progress();
  QUORATE_CO_RETURN_IF_ERROR(scratch.status());
  QUORATE_AWAIT_OR_RETURN(StatusOf(OpenDownload(leading.context, *scratch)));
  QUORATE_AWAIT_VALUE_OR_RETURN(OtherTables tables, ReadOtherTables(leading.context, *scratch));
  co_return std::move(tables.access);
}

}  // namespace quorate::follow
