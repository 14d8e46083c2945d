#include "member/backup/archive/reading/replay.h"

#include <future>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/backup/archive/reading/metered_bucket.h"
#include "member/backup/archive/reading/restored_content.h"
#include "member/store/records.h"

namespace quorate::archive {
namespace {

absl::StatusOr<RestoredData> LoadSnapshot(const Archive& archive, const ObjectInfo& object,
                                          RestoredContent& content) {
  api::ArchiveHeader header;
  // One frame is written while the next is downloaded and decoded, which takes about as long.
  api::Records read;
  api::Records written;
  std::future<absl::Status> writing;
  const auto await = [&] { return writing.valid() ? writing.get() : absl::OkStatus(); };
  QUORATE_RETURN_IF_ERROR(ReadFrames(archive, object, header, [&](std::string_view frame) {
    QUORATE_RETURN_IF_ERROR(ParseFrame(archive, object, frame, read));
    QUORATE_RETURN_IF_ERROR(await());
    written.Swap(&read);
    writing = std::async(std::launch::async, [&] { return store::AddRecords(written, content); });
    return absl::OkStatus();
  }));
  QUORATE_RETURN_IF_ERROR(await());
  return RestoredData{header.point(), header.compact_revision(), header.compact_revision()};
}

// `next` is the first point after the target. A standby's archive has each change at the time when
// it was copied, which tells when it was made only while the standby kept up.
absl::Status CheckCopiedInTime(const RestoreTarget& target, const api::Effects::Effect& next) {
  // A standby that keeps up reports so every three seconds.
  constexpr uint64_t kToleranceMs = 5000;
  if (!target.time_ms || !next.has_copied_until_ms() ||
      *target.time_ms <= next.copied_until_ms() + kToleranceMs) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(fmt::format(
      "the archive was written by a standby, which was behind its source at {}, and so does not "
      "know what the source held then; name a revision, or use the source's own archive",
      TimeText(*target.time_ms)));
}

// Applies changes to a snapshot that has been loaded.
class Replayer {
 public:
  Replayer(const Archive& archive, const RestorePlan& plan, RestoredContent& content,
           MeteredBucket& meter, RestoredData& data)
      : archive_(archive),
        plan_(plan),
        content_(content),
        meter_(meter),
        data_(data),
        reached_(data.point) {}

  // Lists again if an object is gone, because a running cluster may have merged it.
  absl::Status Run() {
    std::vector<ObjectInfo> changes = plan_.path.changes;
    while (true) {
      absl::Status status =
          DownloadEach(archive_, changes, std::bind_front(&Replayer::Apply, this));
      if (!absl::IsNotFound(status)) return status;
      QUORATE_ASSIGN_OR_RETURN(
          const Listing listing,
          ListObjects(*archive_.bucket, plan_.timeline.name, reached_.index(), plan_.target));
      changes = listing.ChangesAfter(reached_.index(), plan_.target);
      const Point& end = changes.empty() ? reached_ : changes.back().point;
      const bool as_far = plan_.target.IsSettledBy(end) || end.index() >= plan_.path.last().index();
      if (!as_far || std::ranges::count(changes, missing_key_, &ObjectInfo::key) > 0) {
        return MissingObject(*archive_.bucket, missing_key_);
      }
    }
  }

  // If Run failed because two writers diverged, the last point that they share.
  const std::optional<Point>& diverged_at() const { return diverged_at_; }

 private:
  absl::Status Apply(const ObjectInfo& object, const absl::StatusOr<DownloadedChanges>& changes) {
    if (!changes.ok()) missing_key_ = object.key;
    QUORATE_RETURN_IF_ERROR(changes.status());
    QUORATE_ASSIGN_OR_RETURN(const bool continues,
                             ReadEffectsAfter(archive_, object, *changes, reached_,
                                              std::bind_front(&Replayer::Write, this)));
    if (!continues) {
      diverged_at_ = changes->header.point();
      return TwoWritersError(*archive_.bucket, object, diverged_at_->revision());
    }
    reached_ = object.point;
    return meter_.Count(object.size);
  }

  absl::Status Write(const api::Effects& frame) {
    for (const api::Effects::Effect& effect : frame.effects()) {
      if (passed_) break;
      passed_ = plan_.target.IsPassedBy(effect.point());
      if (passed_) return CheckCopiedInTime(plan_.target, effect);
      for (const api::Effects::Record& record : effect.records()) {
        QUORATE_RETURN_IF_ERROR(record.has_value() ? content_.Add(record.key(), record.value())
                                                   : content_.Erase(record.key()));
      }
      if (effect.has_compact_revision()) data_.compact_revision = effect.compact_revision();
      data_.point = effect.point();
    }
    return absl::OkStatus();
  }

  const Archive& archive_;
  const RestorePlan& plan_;
  RestoredContent& content_;
  MeteredBucket& meter_;
  RestoredData& data_;
  // How far the objects have been read, which may be past the target.
  Point reached_;
  bool passed_ = false;
  std::string missing_key_;
  std::optional<Point> diverged_at_;
};

}  // namespace

absl::StatusOr<RestoredData> Replay(const Archive& archive, const RestorePlan& plan,
                                    engine::Engine& engine, const Progress& progress) {
  return ReplayInto(archive, plan, [&] { return engine.Replace(); }, progress);
}

absl::StatusOr<RestoredData> ReplayInto(const Archive& archive, const RestorePlan& plan,
                                        BeginContent begin, const Progress& progress) {
  const ReplayPath& path = plan.path;
  const auto metered = std::make_shared<MeteredBucket>(*archive.bucket, progress,
                                                       path.snapshot.size + SizeOf(path.changes));
  QUORATE_ASSIGN_OR_RETURN(auto replacement, begin());
  auto content = std::make_unique<RestoredContent>(std::move(replacement));
  QUORATE_ASSIGN_OR_RETURN(RestoredData data,
                           LoadSnapshot({metered, archive.secret}, path.snapshot, *content));
  Replayer replayer(archive, plan, *content, *metered, data);
  const absl::Status replayed = replayer.Run();
  // Both histories contain the target revision, but the content now holds a little more from one of
  // them. Replay again, and stop where they diverge.
  if (const std::optional<Point>& diverged_at = replayer.diverged_at();
      diverged_at && plan.target.revision && *plan.target.revision <= diverged_at->revision() &&
      diverged_at->index() >= path.snapshot.index()) {
    RestorePlan shared = plan;
    shared.target.until = diverged_at;
    const auto is_later = [&](const ObjectInfo& object) {
      return object.after >= diverged_at->index();
    };
    if (std::erase_if(shared.path.changes, is_later) > 0) {
      content.reset();
      return ReplayInto(archive, shared, begin, progress);
    }
  }
  QUORATE_RETURN_IF_ERROR(replayed);
  QUORATE_RETURN_IF_ERROR(content->Install());
  data.family = plan.timeline.family;
  data.ancestors = BranchAt(plan.history, plan.timeline.name, data.point);
  return data;
}

}  // namespace quorate::archive
