#include "member/backup/restore/etcd_import.h"

#include "member/backup/archive/restored_data.h"
#include "member/backup/etcd_snapshot/import.h"
#include "member/backup/etcd_snapshot/input.h"
#include "member/backup/etcd_snapshot/snapshot_file.h"
#include "member/backup/restore/live_etcd.h"

namespace quorate::restore {
namespace {

using admin::v1::Origin;
using host::RestoreResult;

// A snapshot in etcd's format is read out of order, so it must be on the disk first.
absl::Status SaveToFile(const std::string& path, const RestoreContext& context,
                        absl::FunctionRef<absl::Status(bucket::Sink)> produce) {
  QUORATE_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, context.disk.Open(path));
  uint64_t size = 0;
  return produce([&](std::string_view bytes) {
    QUORATE_RETURN_IF_ERROR(file->Write(size, bytes));
    return context.progress(size += bytes.size(), 0);
  });
}

absl::StatusOr<etcd_snapshot::Revisions> ImportFile(const std::string& path,
                                                    const RestoreContext& context,
                                                    engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(auto opened, etcd_snapshot::OpenInputFile(path));
  const auto input = etcd_snapshot::Watched(std::move(opened), context.progress);
  QUORATE_ASSIGN_OR_RETURN(const auto file, etcd_snapshot::SnapshotFile::Open(
                                                *input, etcd_snapshot::DigestCheck::kRequired));
  QUORATE_ASSIGN_OR_RETURN(etcd_snapshot::Revisions revisions, etcd_snapshot::Import(file, engine));
  QUORATE_RETURN_IF_ERROR(archive::DetachFromOldCluster({}, engine));
  return revisions;
}

absl::StatusOr<RestoreResult> ResultOfImport(
    Origin::Kind kind, const std::string& source,
    const absl::StatusOr<etcd_snapshot::Revisions>& imported) {
  if (!imported.ok()) {
    return absl::Status(imported.status().code(),
                        fmt::format("cannot import {}: {}", source, Message(imported.status())));
  }
  Origin origin;
  origin.set_kind(kind);
  origin.set_source(source);
  origin.mutable_point()->set_revision(imported->current);
  origin.set_first_revision(imported->current);
  return RestoreResult{std::move(origin), imported->compacted};
}

}  // namespace

absl::StatusOr<RestoreResult> ImportSnapshot(const admin::v1::SnapshotSource& source,
                                             const RestoreContext& context,
                                             const std::string& scratch, engine::Engine& engine) {
  if (!source.has_location()) {
    return ResultOfImport(Origin::SNAPSHOT, source.path(),
                          ImportFile(source.path(), context, engine));
  }
  QUORATE_ASSIGN_OR_RETURN(
      const auto bucket,
      context.connectors.open_bucket({.location = source.location(), .stop = context.stop}));
  QUORATE_RETURN_IF_ERROR(SaveToFile(
      scratch, context, [&](bucket::Sink sink) { return bucket->Get(source.path(), sink); }));
  return ResultOfImport(Origin::SNAPSHOT, bucket->Describe(source.path()),
                        ImportFile(scratch, context, engine));
}

absl::StatusOr<RestoreResult> ImportLiveEtcd(const admin::v1::EtcdSource& source,
                                             const RestoreContext& context,
                                             const std::string& scratch, engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(const LiveEtcd etcd, LiveEtcd::Connect(source, context.stop));
  QUORATE_RETURN_IF_ERROR(
      SaveToFile(scratch, context, [&](bucket::Sink sink) { return etcd.Snapshot(sink); }));
  return ResultOfImport(Origin::ETCD, etcd.endpoint(), ImportFile(scratch, context, engine));
}

}  // namespace quorate::restore
