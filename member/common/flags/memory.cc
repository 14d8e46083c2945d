#include "member/common/flags/memory.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "member/common/flags/values.h"

namespace quorate::flags {
namespace {

using Words = std::vector<std::string>;

Words LinesOf(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

bool ListsMemory(const std::string& controllers) {
  return std::ranges::count(List(controllers), "memory") > 0;
}

// The process's cgroup in the hierarchy of v2, or in the memory hierarchy of v1.
std::optional<std::string> OwnCgroup(const ReadText& read, bool v2) {
  for (const std::string& line : LinesOf(read("/proc/self/cgroup"))) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && (v2 ? fields[0] == "0" : ListsMemory(fields[1]))) return fields[2];
  }
  return std::nullopt;
}

// The folders of the process's cgroup and of its ancestors, as far as a mount shows them. A mount
// may begin below the hierarchy's root, as a container's does.
std::vector<std::filesystem::path> CgroupFolders(const std::filesystem::path& cgroup,
                                                 const std::string& mount_root,
                                                 const std::string& mount_point) {
  const std::filesystem::path below = cgroup.lexically_relative(mount_root);
  if (below.empty() || *below.begin() == "..") return {};
  std::vector<std::filesystem::path> folders = {mount_point};
  for (const std::filesystem::path& name : below) {
    if (name != ".") folders.push_back(folders.back() / name);
  }
  return folders;
}

// No limit is "max" in v2, and a huge number in v1.
void LowerLimit(const std::string& text, const std::string& file, Memory& memory) {
  uint64_t bytes = 0;
  if (!absl::SimpleAtoi(text, &bytes) || bytes >= memory.limit) return;
  memory.limit = bytes;
  memory.limit_file = file;
}

void ReadLimitsIn(const ReadText& read, const std::vector<std::filesystem::path>& folders, bool v2,
                  Memory& memory) {
  for (const std::filesystem::path& folder : folders) {
    const std::string file = folder / (v2 ? "memory.max" : "memory.limit_in_bytes");
    LowerLimit(read(file), file, memory);
  }
  if (v2 || folders.empty()) return;
  // v1 also reports the limit of the ancestors that the mount hides.
  constexpr std::string_view kInherited = "hierarchical_memory_limit ";
  const std::string file = folders.back() / "memory.stat";
  for (const std::string& line : LinesOf(read(file))) {
    if (line.starts_with(kInherited)) LowerLimit(line.substr(kInherited.size()), file, memory);
  }
}

}  // namespace

absl::StatusOr<Memory> ReadMemory(const ReadText& read, std::string_view target_text) {
  Memory memory;
  for (const std::string& line : LinesOf(read("/proc/self/mountinfo"))) {
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE OPTIONS
    const Words fields = absl::StrSplit(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    const bool v2 = dash[1] == "cgroup2";
    if (!v2 && (dash[1] != "cgroup" || !ListsMemory(dash[3]))) continue;
    if (const std::optional<std::string> cgroup = OwnCgroup(read, v2)) {
      ReadLimitsIn(read, CgroupFolders(*cgroup, fields[3], fields[4]), v2, memory);
    }
  }
  memory.target = memory.limit;
  if (target_text.empty()) return memory;
  const absl::StatusOr<int64_t> target = WholeNumber(target_text, 1, INT64_MAX);
  if (!target.ok()) return About(kMemoryTargetVariable, target.status());
  memory.target = std::min<uint64_t>(memory.limit, *target);
  return memory;
}

absl::StatusOr<Memory> ReadOwnMemory() {
  // These files report a size of zero, so they are read to their end.
  const auto read = [](const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
  };
  const char* target = std::getenv(kMemoryTargetVariable);
  return ReadMemory(read, target != nullptr ? target : "");
}

absl::Status CheckLimit(const Memory& memory, uint64_t least, std::string_view program) {
  if (memory.limit >= least) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "the memory limit is {} MiB, by {}, and {} needs at least {} MiB; raise the limit",
      memory.limit >> 20, memory.limit_file, program, least >> 20));
}

std::string LimitText(const Memory& memory) {
  return memory.limit == Memory::kUnlimited ? "none" : std::to_string(memory.limit);
}

ClientCounts CountsWithin(uint64_t bytes) {
  return {
      .connections = bytes / (64 << 10), .streams = bytes / (16 << 10), .watchers = bytes / 2048};
}

}  // namespace quorate::flags
