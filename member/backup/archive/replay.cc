#include "member/backup/archive/replay.h"

#include <future>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/backup/archive/metered.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::archive {
namespace {

absl::StatusOr<Copy> LoadSnapshot(const Archive& archive, const Item& item,
                                  engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(const auto replacement, engine.Replace());
  api::ArchiveHeader header;
  // One frame is written while the next is downloaded and decoded, which takes about as long.
  api::Records read;
  api::Records written;
  std::future<absl::Status> writing;
  const auto await = [&] { return writing.valid() ? writing.get() : absl::OkStatus(); };
  QUORATE_RETURN_IF_ERROR(ReadFrames(archive, item, header, [&](std::string_view frame) {
    QUORATE_RETURN_IF_ERROR(ParseFrame(archive, item, frame, read));
    QUORATE_RETURN_IF_ERROR(await());
    written.Swap(&read);
    writing =
        std::async(std::launch::async, [&] { return store::AddRecords(written, *replacement); });
    return absl::OkStatus();
  }));
  QUORATE_RETURN_IF_ERROR(await());
  QUORATE_RETURN_IF_ERROR(replacement->Install());
  return Copy{header.point(), header.compact_revision()};
}

// Applies changes to a snapshot that has been loaded.
class Replayer {
 public:
  Replayer(const Archive& archive, const Route& route, engine::Engine& engine, Metered& meter,
           Copy& copy)
      : archive_(archive),
        route_(route),
        engine_(engine),
        meter_(meter),
        copy_(copy),
        reached_(copy.point) {}

  // Lists again if an object is gone, because a running cluster may have merged it.
  absl::Status Run() {
    std::vector<Item> changes = route_.path.changes;
    while (true) {
      absl::Status status =
          DownloadEach(archive_, changes, std::bind_front(&Replayer::Apply, this));
      if (!absl::IsNotFound(status)) return status;
      QUORATE_ASSIGN_OR_RETURN(
          const Contents contents,
          ListContents(*archive_.bucket, route_.timeline.name, reached_.index(), route_.goal));
      changes = contents.ChangesAfter(reached_.index(), route_.goal);
      const Point& end = changes.empty() ? reached_ : changes.back().point;
      const bool as_far = route_.goal.IsSettledBy(end) || end.index() >= route_.path.last().index();
      if (!as_far || std::ranges::count(changes, gone_, &Item::key) > 0) {
        return MissingObject(*archive_.bucket, gone_);
      }
    }
  }

  // If Run failed because two writers diverged, the last point that they share.
  const std::optional<Point>& parting() const { return parting_; }

 private:
  absl::Status Apply(const Item& item, const absl::StatusOr<Changes>& changes) {
    if (!changes.ok()) gone_ = item.key;
    QUORATE_RETURN_IF_ERROR(changes.status());
    QUORATE_ASSIGN_OR_RETURN(
        const bool continues,
        Continue(archive_, item, *changes, reached_, std::bind_front(&Replayer::Write, this)));
    if (!continues) {
      parting_ = changes->header.point();
      return TwoWriters(*archive_.bucket, item, parting_->revision());
    }
    reached_ = item.point;
    return meter_.Count(item.size);
  }

  absl::Status Write(api::Effects& frame) {
    engine::Batch batch;
    for (api::Effects::Effect& effect : *frame.mutable_effects()) {
      passed_ = passed_ || route_.goal.IsPassedBy(effect.point());
      if (passed_) break;
      for (api::Effects::Record& record : *effect.mutable_records()) {
        batch.push_back({std::move(*record.mutable_key()), std::nullopt});
        if (record.has_value()) batch.back().value = std::move(*record.mutable_value());
      }
      if (effect.has_compact_revision()) copy_.compact_revision = effect.compact_revision();
      copy_.point = effect.point();
    }
    return engine_.Write(batch);
  }

  const Archive& archive_;
  const Route& route_;
  engine::Engine& engine_;
  Metered& meter_;
  Copy& copy_;
  // How far the objects have been read, which may be past the target.
  Point reached_;
  bool passed_ = false;
  std::string gone_;
  std::optional<Point> parting_;
};

}  // namespace

absl::StatusOr<Copy> Replay(const Archive& archive, const Route& route, engine::Engine& engine,
                            const Progress& progress) {
  const Path& path = route.path;
  const auto metered = std::make_shared<Metered>(*archive.bucket, progress,
                                                 path.snapshot.size + SizeOf(path.changes));
  QUORATE_ASSIGN_OR_RETURN(Copy copy,
                           LoadSnapshot({metered, archive.secret}, path.snapshot, engine));
  Replayer replayer(archive, route, engine, *metered, copy);
  const absl::Status replayed = replayer.Run();
  // Both histories contain the target revision, but the engine now holds a little more from one of
  // them. Replay again, and stop where they diverge.
  if (const std::optional<Point>& parting = replayer.parting();
      parting && route.goal.revision && *route.goal.revision <= parting->revision() &&
      parting->index() >= path.snapshot.index()) {
    Route shared = route;
    shared.goal.until = parting;
    const auto is_later = [&](const Item& item) { return item.after >= parting->index(); };
    if (std::erase_if(shared.path.changes, is_later) > 0)
      return Replay(archive, shared, engine, progress);
  }
  QUORATE_RETURN_IF_ERROR(replayed);
  copy.family = route.timeline.family;
  copy.ancestors = LeaveAt(route.history, route.timeline.name, copy.point);
  return copy;
}

}  // namespace quorate::archive
