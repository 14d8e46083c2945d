#include "member/backup/archive/writing/retention.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include "member/backup/archive/writing/timeline_check.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_bucket.h"

namespace quorate::archive {
namespace {

// A write-once bucket that has kept every small object. It makes up their names as they are listed,
// and notes the most memory that was in use meanwhile.
class LongArchive final : public bucket::Bucket {
 public:
  static constexpr uint64_t kObjects = 100'000;

  LongArchive() {
    mark.set_timeline(NewTimelineName(WallTime(), ClusterId{1}, 1));
    mark.set_family(mark.timeline());
    mark.add_writers()->set_id(1);
    *mark.mutable_released() = PointAt(kObjects);
    EXPECT_OK(WriteHead(rest_, mark));
    for (const uint64_t index : {uint64_t{1}, kObjects / 2}) {
      rest_.Set(SnapshotObject(mark.timeline(), PointAt(index), index, index == 1).key, "");
    }
  }

  static Point PointAt(uint64_t index) {
    Point point;
    point.set_index(index);
    point.set_time_ms(index);
    return point;
  }

  absl::Status List(const std::string& start, const std::string& after,
                    bucket::Visitor visit) override {
    if (start != ChangesFolder(mark.timeline())) return rest_.List(start, after, visit);
    const uint64_t from = std::stoull(after.substr(start.size()));
    for (uint64_t index = std::max<uint64_t>(from, 2); index <= kObjects; ++index) {
      const ObjectInfo object{
          .point = PointAt(index), .writer = 1, .after = index - 1, .since_ms = index};
      if (!visit({ChangesObject(mark.timeline(), object).key, 100})) break;
      if (index % 10'000 == 0) peak = std::max(peak, InUse());
    }
    return absl::OkStatus();
  }
  absl::Status Delete(const std::vector<std::string>& keys) override {
    deleted += keys.size();
    return absl::OkStatus();
  }
  std::string Describe(std::string_view key) const override { return rest_.Describe(key); }
  std::unique_ptr<bucket::Upload> Put(const std::string& key) override { return rest_.Put(key); }
  absl::Status Get(const std::string& key, bucket::Sink sink) override {
    return rest_.Get(key, sink);
  }
  absl::StatusOr<std::vector<std::string>> Folders() override { return rest_.Folders(); }

  static size_t InUse() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

  api::ArchiveMark mark;
  size_t peak = 0;
  size_t deleted = 0;

 private:
  MemoryBucket rest_;
};

TEST(RetentionTest, ALeadersMemoryDoesNotGrowWithTheListing) {
  const auto bucket = std::make_shared<LongArchive>();
  const size_t before = LongArchive::InUse();
  const RetentionPass pass =
      RunRetentionPass(*bucket, bucket->mark, LongArchive::kObjects, 1).value();
  ASSERT_EQ(pass.windows.size(), 1);
  EXPECT_EQ(pass.windows[0].last().index(), LongArchive::kObjects);
  EXPECT_EQ(bucket->deleted, LongArchive::kObjects / 2);

  const TimelineCheck check =
      CheckTimeline({bucket}, {.mark = bucket->mark}, 0, /*opened=*/true).value();
  EXPECT_EQ(check.cursor.value().index(), LongArchive::kObjects);
  // The names alone are 12 MB.
  EXPECT_LT(bucket->peak, before + (1 << 20));
}

}  // namespace
}  // namespace quorate::archive
