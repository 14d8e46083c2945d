#include "member/backup/restore/sources.h"

#include <algorithm>

#include "member/backup/archive/frames.h"
#include "member/backup/archive/reading/replay.h"
#include "member/backup/bucket/framed_object.h"
#include "member/backup/restore/live_etcd.h"
#include "member/backup/restore/survivor.h"

namespace quorate::restore {
namespace {

using admin::v1::Origin;
using host::RestoreResult;

struct Found {
  archive::Archive archive;
  archive::RestorePlan route;
};

absl::StatusOr<archive::Archive> OpenArchive(const admin::v1::ArchiveSource& source,
                                             bucket::S3Options options) {
  archive::Archive archive;
  if (!source.encryption_key().empty()) {
    QUORATE_ASSIGN_OR_RETURN(archive.secret, bucket::CleanKey(source.encryption_key()));
  }
  options.location = source.location();
  QUORATE_ASSIGN_OR_RETURN(archive.bucket, bucket::OpenS3(std::move(options)));
  return archive;
}

archive::TimelineSelector WhoseOf(const admin::v1::ArchiveSource& source) {
  return {source.timeline(), source.ancestry(), ClusterId{source.cluster_id()}};
}

archive::RestoreTarget GoalOf(const admin::v1::ArchiveSource& source) {
  archive::RestoreTarget goal;
  if (source.has_revision()) goal.revision = source.revision();
  if (source.has_time_ms()) goal.time_ms = source.time_ms();
  return goal;
}

absl::StatusOr<Found> FindInArchive(const admin::v1::ArchiveSource& source,
                                    const archive::TimelineSelector& whose,
                                    const RestoreContext& means) {
  QUORATE_ASSIGN_OR_RETURN(archive::Archive archive, OpenArchive(source, {.stop = means.stop}));
  QUORATE_ASSIGN_OR_RETURN(archive::RestorePlan route,
                           archive::AwaitRestorePlan(*archive.bucket, whose, GoalOf(source),
                                                     means.clock, means.progress));
  return Found{std::move(archive), std::move(route)};
}

bool IsFlagged(const admin::v1::InspectResponse& survivor) {
  return std::ranges::count(survivor.corrupt(), survivor.member_id()) > 0;
}

// The archive holds only what was committed, so a log that lacks its end is the older one.
bool IsNewer(const archive::RestorePlan& route, const admin::v1::InspectResponse& survivor) {
  const archive::Point& end = *route.target.until;
  return route.timeline.cluster == ClusterId{survivor.cluster_id()} &&
         (end.index() > survivor.last_index() || end.term() > survivor.last_term());
}

void EndParentAt(const archive::Point& shipped, archive::RestoredData& copy) {
  if (copy.ancestors.empty() || !copy.ancestors.front().has_left_at()) return;
  archive::Ancestor& parent = copy.ancestors.front();
  *parent.mutable_end() = *parent.mutable_left_at() = shipped;
}

// From a survivor, an archive, or the newer of the two.
absl::StatusOr<RestoreResult> Recover(const admin::v1::RefoundRequest& request,
                                      const RestoreContext& means, engine::Engine& engine) {
  std::optional<Survivor> survivor;
  if (request.has_survivor()) {
    QUORATE_ASSIGN_OR_RETURN(const client::Credentials credentials, means.peer_credentials());
    QUORATE_ASSIGN_OR_RETURN(survivor,
                             Survivor::Connect(request.survivor(), credentials, means.stop));
  }
  archive::TimelineSelector whose = WhoseOf(request.archive());
  if (survivor)
    whose.ancestry = archive::CombineAncestry(whose.ancestry, survivor->view().backup().ancestry());
  absl::StatusOr<Found> found;
  if (request.has_archive()) found = FindInArchive(request.archive(), whose, means);
  Origin origin;
  archive::RestoredData copy;
  // A learner may have been fenced before it was sent anything.
  if (survivor && survivor->view().latest_config_index() == 0) {
    if (!request.has_archive()) {
      return absl::FailedPreconditionError(
          fmt::format("the survivor {} never received any data", survivor->view().name()));
    }
    survivor.reset();
  }
  if (survivor &&
      !(found.ok() && (IsNewer(found->route, survivor->view()) || IsFlagged(survivor->view())))) {
    origin.set_kind(Origin::SURVIVOR);
    origin.set_source(survivor->view().name());
    if (request.has_archive() && !found.ok()) {
      // A bucket that answers, and has nothing of this cluster, has nothing newer either.
      if (request.require_archive() && !absl::IsNotFound(found.status())) {
        return absl::Status(found.status().code(),
                            fmt::format("the archive may be newer than the survivor {}: {}",
                                        survivor->view().name(), Message(found.status())));
      }
      origin.set_remark(fmt::format("the archive may be newer, but could not be compared: {}",
                                    Message(found.status())));
    }
    if (IsFlagged(survivor->view())) {
      origin.set_remark("its data differed from the other members', and may be corrupt");
    }
    QUORATE_ASSIGN_OR_RETURN(copy, survivor->CopyTo(engine, means.progress));
    // The rest of the timeline is then another cluster's, or may be.
    if (absl::IsFailedPrecondition(found.status())) {
      EndParentAt(survivor->view().backup().shipped(), copy);
    }
  } else {
    QUORATE_RETURN_IF_ERROR(found.status());
    origin.set_kind(Origin::ARCHIVE);
    origin.set_source(found->archive.bucket->Describe(found->route.timeline.name));
    QUORATE_ASSIGN_OR_RETURN(copy,
                             archive::Replay(found->archive, found->route, engine, means.progress));
  }
  QUORATE_RETURN_IF_ERROR(archive::DetachFromOldCluster(copy, engine));
  const int64_t served = std::max({request.served_revision(), copy.point.revision(),
                                   found.ok() ? found->route.family_revision : 0});
  const etcd_snapshot::Revisions revisions = archive::BumpRevisions(served, means.clock.Wall());
  *origin.mutable_point() = copy.point;
  origin.set_first_revision(revisions.current);
  return RestoreResult{std::move(origin), revisions.compacted};
}

// A snapshot in etcd's format is read out of order, so it must be on the disk first.
absl::Status SaveToFile(const std::string& path, const RestoreContext& means,
                        absl::FunctionRef<absl::Status(bucket::Sink)> produce) {
  QUORATE_ASSIGN_OR_RETURN(const std::unique_ptr<File> file, means.disk.Open(path));
  uint64_t size = 0;
  return produce([&](std::string_view bytes) {
    QUORATE_RETURN_IF_ERROR(file->Write(size, bytes));
    return means.progress(size += bytes.size(), 0);
  });
}

absl::StatusOr<etcd_snapshot::Revisions> ImportFile(const std::string& path,
                                                    const RestoreContext& means,
                                                    engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(auto opened, etcd_snapshot::OpenInputFile(path));
  const auto input = etcd_snapshot::Watched(std::move(opened), means.progress);
  QUORATE_ASSIGN_OR_RETURN(const auto file, etcd_snapshot::SnapshotFile::Open(
                                                *input, etcd_snapshot::DigestCheck::kRequired));
  QUORATE_ASSIGN_OR_RETURN(etcd_snapshot::Revisions revisions, etcd_snapshot::Import(file, engine));
  QUORATE_RETURN_IF_ERROR(archive::DetachFromOldCluster({}, engine));
  return revisions;
}

absl::StatusOr<RestoreResult> Inherit(Origin::Kind kind, const std::string& source,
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

absl::StatusOr<RestoreResult> FromSnapshot(const admin::v1::SnapshotSource& source,
                                           const RestoreContext& means, const std::string& scratch,
                                           engine::Engine& engine) {
  if (!source.has_location()) {
    return Inherit(Origin::SNAPSHOT, source.path(), ImportFile(source.path(), means, engine));
  }
  QUORATE_ASSIGN_OR_RETURN(const auto bucket,
                           bucket::OpenS3({.location = source.location(), .stop = means.stop}));
  QUORATE_RETURN_IF_ERROR(SaveToFile(
      scratch, means, [&](bucket::Sink sink) { return bucket->Get(source.path(), sink); }));
  return Inherit(Origin::SNAPSHOT, bucket->Describe(source.path()),
                 ImportFile(scratch, means, engine));
}

absl::StatusOr<RestoreResult> FromEtcd(const admin::v1::EtcdSource& source,
                                       const RestoreContext& means, const std::string& scratch,
                                       engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(const LiveEtcd etcd, LiveEtcd::Connect(source, means.stop));
  QUORATE_RETURN_IF_ERROR(
      SaveToFile(scratch, means, [&](bucket::Sink sink) { return etcd.Snapshot(sink); }));
  return Inherit(Origin::ETCD, etcd.endpoint(), ImportFile(scratch, means, engine));
}

}  // namespace

absl::Status CheckSources(const admin::v1::RefoundRequest& request) {
  const bool recovers = request.has_survivor() || request.has_archive();
  if (recovers + request.has_snapshot() + request.has_etcd() != 1) {
    return absl::InvalidArgumentError("give one source, or a survivor and an archive");
  }
  if (request.has_survivor() &&
      request.archive().point_case() != admin::v1::ArchiveSource::POINT_NOT_SET) {
    return absl::InvalidArgumentError("a survivor can be compared only with the newest point");
  }
  return absl::OkStatus();
}

absl::StatusOr<admin::v1::FindPointResponse> FindPoint(const admin::v1::ArchiveSource& source,
                                                       bucket::S3Options options, WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(const archive::Archive archive, OpenArchive(source, std::move(options)));
  QUORATE_ASSIGN_OR_RETURN(
      const archive::RestorePlan route,
      archive::PlanRestore(*archive.bucket, WhoseOf(source), GoalOf(source), now));
  QUORATE_RETURN_IF_ERROR(archive::CheckStart(archive, route.path.snapshot));
  admin::v1::FindPointResponse response;
  response.set_timeline(route.timeline.name);
  return response;
}

absl::StatusOr<RestoreResult> CopySource(const admin::v1::RefoundRequest& request,
                                         const RestoreContext& means, const std::string& scratch,
                                         engine::Engine& engine) {
  if (request.has_snapshot()) return FromSnapshot(request.snapshot(), means, scratch, engine);
  if (request.has_etcd()) return FromEtcd(request.etcd(), means, scratch, engine);
  return Recover(request, means, engine);
}

}  // namespace quorate::restore
