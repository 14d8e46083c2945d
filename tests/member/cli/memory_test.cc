#include "member/common/flags/memory.h"

#include <map>

#include "tests/member/cli/parse.h"
#include "tests/support/matchers.h"

namespace quorate::cli {
namespace {

using flags::Memory;
using Files = std::map<std::string, std::string>;

constexpr uint64_t kMebibyte = 1 << 20;
constexpr char kV2Mount[] = "30 25 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

absl::StatusOr<Memory> MemoryBy(Files files, std::string_view target = "") {
  return flags::ReadMemory([&](const std::string& path) { return files[path]; }, target);
}

Config SizedFor(const Memory& memory, const Arguments& arguments = {}) {
  return *Configure(*ReadSettings(arguments, {}), memory);
}

Memory LimitOf(uint64_t mebibytes) {
  return {.limit = mebibytes * kMebibyte, .limit_file = "f", .target = mebibytes * kMebibyte};
}

TEST(MemoryLimit, InV2TheLowestOfACgroupAndItsAncestorsCounts) {
  const Memory memory = *MemoryBy({{"/proc/self/cgroup", "0::/a:b/c/d\n"},
                                   {"/proc/self/mountinfo", kV2Mount},
                                   {"/cg/a:b/memory.max", "900\n"},
                                   {"/cg/a:b/c/memory.max", "700\n"},
                                   {"/cg/a:b/c/d/memory.max", "max\n"},
                                   {"/cg/a:b/other/memory.max", "5\n"}});
  EXPECT_EQ(memory.limit, 700);
  EXPECT_EQ(memory.target, 700);
  EXPECT_EQ(memory.limit_file, "/cg/a:b/c/memory.max");
}

TEST(MemoryLimit, AContainerSeesItsCgroupAsTheRoot) {
  Files files = {{"/proc/self/cgroup", "0::/\n"},
                 {"/proc/self/mountinfo", kV2Mount},
                 {"/cg/memory.max", "700\n"}};
  EXPECT_EQ(MemoryBy(files)->limit, 700);
  files["/proc/self/cgroup"] = "0::/../elsewhere\n";
  EXPECT_EQ(MemoryBy(files)->limit, Memory::kUnlimited);
}

TEST(MemoryLimit, InV1AMountMayHideTheAncestorThatHasTheLimit) {
  Files files = {{"/proc/self/cgroup", "5:cpu:/x\n4:memory:/pods/p/c\n0::/\n"},
                 {"/proc/self/mountinfo",
                  "7 1 0:3 /x /cpu rw - cgroup cgroup rw,cpu\n"
                  "8 1 0:4 /pods/p/c /mem ro master:9 - cgroup cgroup rw,memory\n"},
                 {"/mem/memory.limit_in_bytes", "9223372036854771712\n"}};
  EXPECT_EQ(MemoryBy(files)->limit, Memory::kUnlimited);
  files["/mem/memory.stat"] = "rss 1\nhierarchical_memory_limit 800\nhierarchical_memsw_limit 9\n";
  EXPECT_EQ(MemoryBy(files)->limit, 800);
  files["/mem/memory.limit_in_bytes"] = "600\n";
  EXPECT_EQ(MemoryBy(files)->limit, 600);
}

TEST(MemoryLimit, ATargetIsNoLimit) {
  const Memory memory = *MemoryBy({}, "536870912");
  const Config config = SizedFor(memory);
  EXPECT_EQ(config.max_buffer_bytes, 112 * kMebibyte);
  EXPECT_GT(config.replica.max_response_bytes, 2048 * kMebibyte);
  EXPECT_THAT(std::string(Message(MemoryBy({}, "512Mi").status())),
              testing::HasSubstr("QUORATE_MEMORY_TARGET_BYTES"));
}

TEST(MemoryLimit, AmpleMemoryLowersNoSize) {
  const Config config = SizedFor(LimitOf(4096));
  const replica::Options usual;
  EXPECT_EQ(config.max_buffer_bytes, 512 * kMebibyte);
  EXPECT_EQ(config.rocks_memory.write_buffer_bytes, engine::RocksMemory().write_buffer_bytes);
  EXPECT_EQ(config.replica.max_held_log_bytes, usual.max_held_log_bytes);
  EXPECT_EQ(config.replica.max_pending_bytes, usual.max_pending_bytes);
  EXPECT_EQ(config.replica.log_tail_bytes, usual.log_tail_bytes);
}

TEST(MemoryLimit, TheRecordCacheGrowsOnlyIntoMemoryThatIsKnownToBeThere) {
  EXPECT_EQ(SizedFor({}).record_cache_bytes, 48 * kMebibyte);
  EXPECT_EQ(SizedFor(LimitOf(4096)).record_cache_bytes, 252 * kMebibyte);
  EXPECT_EQ(SizedFor(LimitOf(65536)).record_cache_bytes, 1024 * kMebibyte);
}

// Otherwise a leader would append nothing, and never trim.
TEST(MemoryLimit, ATrimmedLogAlwaysHasRoomForTheLargestWrite) {
  for (const char* flag : {"--max-request-bytes=1", "--max-request-bytes=67108864"}) {
    const replica::Options options = SizedFor(LimitOf(128), {flag}).replica;
    EXPECT_LT(2 * options.log_tail_bytes + options.max_request_bytes, options.max_held_log_bytes);
  }
}

}  // namespace
}  // namespace quorate::cli
