#include "member/backup/archive/layout.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <vector>

namespace quorate::archive {
namespace {

constexpr char kStartedFormat[] = "%Y%m%dT%H%M%E3SZ";

std::string PointText(const Point& point) {
  return fmt::format("{:020}-{}-{}-{}", point.index(), point.term(), point.revision(),
                     point.time_ms());
}

ObjectInfo ReceiptObject(std::string_view timeline, const Point& point, uint64_t number,
                         uint64_t writer) {
  return {.key = fmt::format("{}{}-{}-{:016x}", ReceiptsFolder(timeline), PointText(point), number,
                             writer),
          .kind = ObjectInfo::Kind::kReceipt,
          .point = point,
          .writer = writer};
}

// Reads the parts of a name in order. A missing or malformed part reads as zero. The caller detects
// that by building the name again from the parts, and comparing the two names.
class NameReader {
 public:
  explicit NameReader(const std::string& name) : words_(absl::StrSplit(name, '-')) {}

  int64_t Number() {
    int64_t number = 0;
    return absl::SimpleAtoi(Next(), &number) ? number : 0;
  }
  uint64_t Hex() {
    uint64_t number = 0;
    return absl::SimpleHexAtoi(Next(), &number) ? number : 0;
  }
  bool Skip(std::string_view word) {
    const bool found = next_ < words_.size() && words_[next_] == word;
    next_ += found;
    return found;
  }

 private:
  std::string Next() { return next_ < words_.size() ? words_[next_++] : ""; }

  const std::vector<std::string> words_;
  size_t next_ = 0;
};

}  // namespace

std::string NewTimelineName(WallTime now, ClusterId cluster, uint64_t random) {
  return fmt::format("{}-{:016x}-{:08x}",
                     absl::FormatTime(kStartedFormat, absl::FromChrono(now), absl::UTCTimeZone()),
                     Raw(cluster), static_cast<uint32_t>(random));
}

std::optional<TimelineName> ParseTimelineName(std::string_view name) {
  const std::vector<std::string> parts = absl::StrSplit(AbslView(name), '-');
  absl::Time started;
  uint64_t cluster = 0;
  // The parser's %Y would take all the digits of the date.
  if (parts.size() != 3 || !absl::ParseTime("%E4Y%m%dT%H%M%E*SZ", parts[0], &started, nullptr) ||
      !absl::SimpleHexAtoi(parts[1], &cluster)) {
    return std::nullopt;
  }
  return TimelineName{static_cast<uint64_t>(absl::ToUnixMillis(started)), ClusterId{cluster}};
}

std::string HeadKey(std::string_view timeline) { return fmt::format("{}/head", timeline); }

std::string SnapshotsFolder(std::string_view timeline) {
  return fmt::format("{}/snapshots/", timeline);
}

std::string ChangesFolder(std::string_view timeline) {
  return fmt::format("{}/changes/", timeline);
}

std::string ReceiptsFolder(std::string_view timeline) {
  return fmt::format("{}/receipts/", timeline);
}

std::string KeysAt(std::string_view folder, uint64_t index) {
  return fmt::format("{}{:020}-", folder, index);
}

ObjectInfo SnapshotObject(std::string_view timeline, const Point& point, uint64_t taken_ms,
                          bool first) {
  return {.key = fmt::format("{}{}-{}{}", SnapshotsFolder(timeline), PointText(point), taken_ms,
                             first ? "-first" : ""),
          .kind = ObjectInfo::Kind::kSnapshot,
          .point = point,
          .taken_ms = taken_ms,
          .first = first};
}

// A merged object sorts after all the objects that it replaces. So if a listing misses those
// objects because they are deleted meanwhile, it is sure to find the merged object.
ObjectInfo ChangesObject(std::string_view timeline, ObjectInfo changes) {
  const char* merged = changes.confirmed ? "merged-confirmed-" : "merged-";
  changes.key = fmt::format("{}{}-{}{}", ChangesFolder(timeline), PointText(changes.point),
                            changes.merged ? merged : "", changes.after);
  if (changes.writer == 0) {
    changes.since_ms = changes.point.time_ms();
  } else {
    changes.key += fmt::format("-{}-{:016x}", changes.since_ms, changes.writer);
  }
  return changes;
}

// The number gives two objects with the same point different receipts.
ObjectInfo ReceiptFor(std::string_view timeline, const ObjectInfo& stored, uint64_t writer) {
  return ReceiptObject(timeline, stored.point,
                       stored.kind == ObjectInfo::Kind::kSnapshot ? stored.taken_ms : stored.after,
                       writer);
}

std::optional<ObjectInfo> ParseObjectKey(std::string_view key) {
  const std::vector<std::string> path = absl::StrSplit(AbslView(key), '/');
  if (path.size() != 3) return std::nullopt;
  NameReader name(path[2]);
  ObjectInfo object;
  object.point.set_index(name.Number());
  object.point.set_term(name.Number());
  object.point.set_revision(name.Number());
  object.point.set_time_ms(name.Number());
  object.merged = name.Skip("merged");
  object.confirmed = name.Skip("confirmed");
  const uint64_t number = name.Number();
  if (path[1] == "changes") {
    object.after = number;
    object.since_ms = name.Number();
    object.writer = name.Hex();
    object = ChangesObject(path[0], object);
  } else if (path[1] == "receipts") {
    object = ReceiptObject(path[0], object.point, number, name.Hex());
  } else {
    object = SnapshotObject(path[0], object.point, number, name.Skip("first"));
  }
  return object.key == key ? std::optional(std::move(object)) : std::nullopt;
}

bool SamePoint(const Point& a, const Point& b) {
  return a.index() == b.index() && a.term() == b.term() && a.revision() == b.revision() &&
         a.time_ms() == b.time_ms();
}

std::string TimeText(uint64_t time_ms) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          absl::FromUnixMillis(static_cast<int64_t>(time_ms)), absl::UTCTimeZone());
}

}  // namespace quorate::archive
