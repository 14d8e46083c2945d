// An archive's names, and its heads and frames.
#include <absl/strings/ascii.h>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/frames.h"
#include "member/backup/archive/reading/ambiguous_times.h"
#include "member/backup/archive/reading/replay.h"
#include "member/backup/archive/reading/verify.h"
#include "member/backup/archive/writing/uploads.h"
#include "member/common/api/peer.pb.h"
#include "member/store/history.h"
#include "member/store/tables.h"
#include "tests/fuzz/sealing.h"
#include "tests/fuzz/state.h"
#include "tests/fuzz/targets.h"
#include "tests/support/memory_bucket.h"

namespace quorate::fuzz {
namespace {

using archive::ObjectInfo;

const std::string kTimeline = archive::NewTimelineName(WallTime(), ClusterId{7}, 1);

archive::Point PointAt(uint64_t index) {
  archive::Point point;
  point.set_index(index);
  point.set_term(2);
  point.set_revision(static_cast<int64_t>(index));
  point.set_time_ms(1000 * index);
  return point;
}

ObjectInfo ChangesAt(std::string_view timeline, uint64_t after, uint64_t index,
                     bool merged = false) {
  return archive::ChangesObject(timeline, {.point = PointAt(index),
                                           .writer = 9,
                                           .after = after,
                                           .since_ms = 1000 * after,
                                           .merged = merged});
}

Parts KeysOf(const std::optional<archive::ReplayPath>& path) {
  if (!path) return {};
  Parts keys = {path->snapshot.key};
  uint64_t reached = path->snapshot.index();
  for (const ObjectInfo& item : path->changes) {
    QUORATE_CHECK(item.after <= reached && reached <= item.index(), "a hole before {}", item.key);
    reached = item.index();
    keys.push_back(item.key);
  }
  return keys;
}

// Each part is a key in the timeline's folder. No restore path has a gap, and retention keeps what
// is recent.
bool RunArchiveNames(std::string_view input) {
  MemoryBucket bucket;
  for (const std::string& name : Split(input)) {
    archive::ParseTimelineName(name);
    bucket.Set(kTimeline + "/" + name, "");
  }
  const archive::Listing contents = Must(archive::ListObjects(bucket, kTimeline));
  if (contents.Furthest() == nullptr) return false;
  contents.Missing({contents.Furthest()->point, contents.Furthest()->key});
  Must(archive::ListOutline(bucket, kTimeline)).Windows();
  archive::ClockRecord clocks;
  clocks.BeginTimeline(contents.snapshots);
  for (const ObjectInfo& item : contents.changes) {
    clocks.AddChanges(item);
    KeysOf(contents.PathTo({.revision = item.point.revision()}));
    KeysOf(contents.PathTo({.time_ms = item.point.time_ms()}));
    const std::optional<ObjectInfo> resumed = contents.ResumeAfter(item.index());
    QUORATE_CHECK(!resumed || resumed->index() >= item.index(), "resuming before {}", item.key);
  }
  clocks.Find(5000, 9000);
  for (const ObjectInfo& snapshot : contents.snapshots) {
    const ObjectInfo* needed = contents.OldestNeeded(snapshot.taken_ms);
    QUORATE_CHECK(needed == nullptr || needed->taken_ms <= snapshot.taken_ms,
                  "what precedes {} expires while it is needed", needed->key);
  }
  return true;
}

Inputs ArchiveNameSeeds() {
  Parts names = {kTimeline};
  for (const ObjectInfo& item :
       {archive::SnapshotObject("", PointAt(2), 2000, true), ChangesAt("", 2, 4),
        ChangesAt("", 3, 6), ChangesAt("", 2, 6, true),
        archive::SnapshotObject("", PointAt(5), 5000, false),
        archive::SnapshotObject("", PointAt(8), 8000, true),
        archive::ChangesObject("", {.point = PointAt(9), .after = 8})}) {
    names.push_back(item.key.substr(1));
  }
  return {Join(names)};
}

// Each outer part is an object: its key and its frames, or a head's key and its text. The object is
// sealed here, and a header that names no key is given the right one.
void Fill(MemoryBucket& bucket, std::string_view input) {
  for (const std::string& object : Split(input, kOuterMark)) {
    Parts frames = Split(object);
    const std::string key = frames.front();
    frames.erase(frames.begin());
    if (key.ends_with("/head")) {
      bucket.Set(key, Join(frames));
      continue;
    }
    api::ArchiveHeader header;
    if (!frames.empty() && header.ParseFromString(frames[0]) && header.key().empty() &&
        archive::ParseObjectKey(key) && std::ranges::all_of(key, absl::ascii_isascii)) {
      header.set_key(key);
      frames[0] = header.SerializeAsString();
    }
    Seal(bucket, key, "", frames);
  }
}

absl::Status Restore(const archive::Archive& source, const archive::RestoreTarget& goal) {
  const archive::Progress unwatched = [](uint64_t, uint64_t) { return absl::OkStatus(); };
  QUORATE_ASSIGN_OR_RETURN(const auto route,
                           archive::PlanRestore(*source.bucket, {}, goal, WallTime()));
  Must(archive::Verify(source, route.timeline, unwatched));
  engine::MemoryContent content;
  const auto engine = engine::MakeMemoryEngine(content);
  QUORATE_ASSIGN_OR_RETURN(const archive::RestoredData copy,
                           archive::Replay(source, route, *engine, unwatched));
  QUORATE_RETURN_IF_ERROR(archive::DetachFromOldCluster(copy, *engine));
  const etcd_snapshot::Revisions revisions =
      archive::BumpRevisions(route.family_revision, WallTime());
  // A restore trusts records with valid checksums, so nothing is required for records that no store
  // would write.
  bool sensible = true;
  QUORATE_RETURN_IF_ERROR(store::ScanChanges(
      *engine, {}, [&](store::KeyChange change, const mvccpb::KeyValue& record, std::string_view) {
        sensible =
            !record.key().empty() && change.revision > 0 && change.revision <= revisions.current;
        return sensible;
      }));
  return sensible ? UseRestored(*engine, revisions) : absl::DataLossError("the history is forged");
}

// A restore ends in an error, or in a store that works.
bool RunArchive(std::string_view input) {
  const auto bucket = std::make_shared<MemoryBucket>();
  Fill(*bucket, input);
  const archive::RestoreTarget goals[] = {{}, {.revision = 5}, {.time_ms = 6000}};
  return Restore({bucket}, goals[Choose(input, 0, std::size(goals))]).ok();
}

std::string ObjectAt(const ObjectInfo& item, const archive::Point& start,
                     const google::protobuf::MessageLite& frame) {
  api::ArchiveHeader header;
  header.set_format(archive::kFormat);
  *header.mutable_point() = start;
  return Join({item.key, header.SerializeAsString(), frame.SerializeAsString()});
}

Inputs ArchiveSeeds() {
  api::Records records;
  for (const auto& [key, value] : SampleState()) {
    if (!store::IsArchived(key)) continue;
    records.add_keys(key);
    records.add_values(value);
  }
  api::Effects effects;
  api::Effects::Effect& effect = *effects.add_effects();
  *effect.mutable_point() = PointAt(6);
  effect.set_compact_revision(4);
  effect.add_records()->set_key(store::RecordKey(store::Table::kUsers, "u"));
  const ObjectInfo changes = ChangesAt(kTimeline, 5, 6);

  MemoryBucket bucket;
  api::ArchiveMark mark;
  mark.set_timeline(kTimeline);
  mark.add_writers()->set_id(9);
  mark.set_family("family");
  Must(archive::WriteHead(bucket, mark));
  const std::string head = archive::HeadKey(kTimeline);
  return {Join(
      {Join({head, bucket.Contents().at(head)}),
       ObjectAt(archive::SnapshotObject(kTimeline, PointAt(5), 5000, true), PointAt(5), records),
       ObjectAt(changes, PointAt(5), effects)},
      kOuterMark)};
}

}  // namespace

const Target kArchiveNames = {"archive-names", RunArchiveNames, ArchiveNameSeeds};
const Target kArchive = {"archive", RunArchive, ArchiveSeeds};

}  // namespace quorate::fuzz
