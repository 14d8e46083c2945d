#include "member/archive/replay.h"

#include <deque>
#include <future>
#include <numeric>

#include "member/archive/frames.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::archive {
namespace {

// Hours of changes are thousands of small objects, whose round trips would add up.
constexpr size_t kObjectsInFlight = 6;
// Large ones keep the line busy by themselves, and take memory.
constexpr uint64_t kBytesInFlight = 16 << 20;

struct Changes {
  api::ArchiveHeader header;
  std::vector<std::string> frames;
};

absl::StatusOr<Changes> Download(const Archive& archive, const Item& item) {
  Changes changes;
  QUORATE_RETURN_IF_ERROR(ReadFrames(archive, item, changes.header, [&](std::string_view frame) {
    changes.frames.emplace_back(frame);
    return absl::OkStatus();
  }));
  return changes;
}

// Gives `take` each item with its download, in order.
absl::Status DownloadEach(
    const Archive& archive, const std::vector<Item>& items,
    absl::FunctionRef<absl::Status(const Item&, const absl::StatusOr<Changes>&)> take) {
  std::deque<std::future<absl::StatusOr<Changes>>> in_flight;
  auto next = items.begin();
  uint64_t bytes = 0;
  for (const Item& item : items) {
    for (; next != items.end() && in_flight.size() < kObjectsInFlight && bytes < kBytesInFlight;
         ++next) {
      bytes += next->size;
      in_flight.push_back(
          std::async(std::launch::async, Download, std::cref(archive), std::cref(*next)));
    }
    const absl::StatusOr<Changes> changes = in_flight.front().get();
    in_flight.pop_front();
    bytes -= item.size;
    QUORATE_RETURN_IF_ERROR(take(item, changes));
  }
  return absl::OkStatus();
}

uint64_t SizeOf(const std::vector<Item>& items) {
  return std::accumulate(items.begin(), items.end(), uint64_t{0},
                         [](uint64_t sum, const Item& item) { return sum + item.size; });
}

// Counts the bytes that are read from a bucket, as they are stored.
class Metered final : public objects::Bucket {
 public:
  Metered(Bucket& bucket, const Progress& progress, uint64_t total)
      : bucket_(bucket), progress_(progress), total_(total) {}

  absl::Status Count(uint64_t bytes) { return progress_(done_ += bytes, total_); }

  absl::Status Get(const std::string& key, objects::Sink sink) override {
    return bucket_.Get(key, [&](std::string_view bytes) {
      QUORATE_RETURN_IF_ERROR(Count(bytes.size()));
      return sink(bytes);
    });
  }
  std::string Describe(std::string_view key) const override { return bucket_.Describe(key); }
  std::unique_ptr<objects::Upload> Put(const std::string& key) override { return bucket_.Put(key); }
  absl::StatusOr<std::vector<objects::Listed>> List(const std::string& start,
                                                    const std::string& after) override {
    return bucket_.List(start, after);
  }
  absl::StatusOr<std::vector<std::string>> Folders() override { return bucket_.Folders(); }
  absl::Status Delete(const std::vector<std::string>& keys) override {
    return bucket_.Delete(keys);
  }

 private:
  Bucket& bucket_;
  const Progress& progress_;
  const uint64_t total_;
  uint64_t done_ = 0;
};

absl::StatusOr<Copy> LoadSnapshot(const Archive& archive, const Item& item,
                                  engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(const auto replacement, engine.Replace());
  api::ArchiveHeader header;
  // One frame is written while the next is downloaded and opened, which takes about as long.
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

void AddEffect(api::Effects::Effect& effect, engine::Batch& batch, Copy& copy) {
  for (api::Effects::Record& record : *effect.mutable_records()) {
    batch.push_back({std::move(*record.mutable_key()), std::nullopt});
    if (record.has_value()) batch.back().value = std::move(*record.mutable_value());
  }
  if (effect.has_compact_revision()) copy.compact_revision = effect.compact_revision();
  copy.point = effect.point();
}

// The changes may begin before the copy's point. They must pass through that very point: the
// same index is not enough, because a cluster that was started from copied disks has it too.
absl::Status ApplyChanges(const Archive& archive, const Item& item, const Changes& changes,
                          const Goal& goal, engine::Engine& engine, Copy& copy) {
  const Point start = copy.point;
  bool linked = Same(changes.header.point(), start);
  api::Effects effects;
  for (const std::string& frame : changes.frames) {
    QUORATE_RETURN_IF_ERROR(ParseFrame(archive, item, frame, effects));
    engine::Batch batch;
    for (api::Effects::Effect& effect : *effects.mutable_effects()) {
      linked = linked || Same(effect.point(), start);
      if (linked && effect.point().index() > start.index() && !goal.IsPassedBy(effect.point())) {
        AddEffect(effect, batch, copy);
      }
    }
    QUORATE_RETURN_IF_ERROR(engine.Write(batch));
  }
  if (linked) return absl::OkStatus();
  return absl::DataLossError(fmt::format(
      "{} does not continue the history before it, so two clusters have written to this line; "
      "restore revision {} or an earlier one",
      archive.bucket->Describe(item.key), start.revision()));
}

}  // namespace

absl::StatusOr<Copy> Replay(const Archive& archive, const Route& route, engine::Engine& engine,
                            const Progress& progress) {
  const Path& path = route.path;
  const auto metered = std::make_shared<Metered>(*archive.bucket, progress,
                                                 path.snapshot.size + SizeOf(path.changes));
  QUORATE_ASSIGN_OR_RETURN(Copy copy,
                           LoadSnapshot({metered, archive.secret}, path.snapshot, engine));
  copy.family = route.line.family;
  QUORATE_RETURN_IF_ERROR(DownloadEach(
      archive, path.changes, [&](const Item& item, const absl::StatusOr<Changes>& changes) {
        QUORATE_RETURN_IF_ERROR(changes.status());
        QUORATE_RETURN_IF_ERROR(ApplyChanges(archive, item, *changes, route.goal, engine, copy));
        return metered->Count(item.size);
      }));
  return copy;
}

absl::StatusOr<std::vector<std::string>> Verify(const Archive& archive, const Line& line,
                                                const Progress& progress) {
  QUORATE_ASSIGN_OR_RETURN(const Contents contents, ListContents(*archive.bucket, line.name));
  std::vector<std::string> faults = contents.Missing(line.newest);
  for (std::string& key : faults) key = archive.bucket->Describe(key) + " is missing";
  if (!line.head.ok()) faults.emplace_back(Message(line.head));

  const auto note = [&](const absl::Status& read) {
    // An object that has gone since the listing has expired.
    if (read.ok() || absl::IsNotFound(read)) return absl::OkStatus();
    if (!absl::IsDataLoss(read) && !absl::IsFailedPrecondition(read)) return read;
    faults.emplace_back(Message(read));
    return absl::OkStatus();
  };
  const auto metered = std::make_shared<Metered>(
      *archive.bucket, progress, SizeOf(contents.snapshots) + SizeOf(contents.changes));
  for (const Item& item : contents.snapshots) {
    api::ArchiveHeader header;
    QUORATE_RETURN_IF_ERROR(note(ReadFrames({metered, archive.secret}, item, header,
                                            [](std::string_view) { return absl::OkStatus(); })));
  }
  QUORATE_RETURN_IF_ERROR(DownloadEach(
      archive, contents.changes, [&](const Item& item, const absl::StatusOr<Changes>& changes) {
        QUORATE_RETURN_IF_ERROR(note(changes.status()));
        return metered->Count(item.size);
      }));
  return faults;
}

}  // namespace quorate::archive
