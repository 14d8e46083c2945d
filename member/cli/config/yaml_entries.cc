#include "member/cli/config/yaml_entries.h"

#include <absl/strings/ascii.h>

#include <ranges>
#include <set>

namespace quorate::cli {
namespace {

// A map can merge itself, or merge others so often that the entries multiply.
constexpr int kMaxMerges = 32;

absl::Status CollectEntries(const YAML::Node& map, int& merges, std::vector<YamlEntry>& entries) {
  for (const auto& entry : map) {
    const std::string name = absl::AsciiStrToLower(entry.first.Scalar());
    if (name != "<<") {
      entries.push_back({name, entry.first, entry.second});
      continue;
    }
    const std::vector<YAML::Node> merged = entry.second.IsSequence()
                                               ? entry.second.as<std::vector<YAML::Node>>()
                                               : std::vector<YAML::Node>(1, entry.second);
    // The first of a list wins.
    for (const YAML::Node& other : std::views::reverse(merged)) {
      if (!other.IsMap() || ++merges > kMaxMerges) {
        return absl::InvalidArgumentError(
            fmt::format("`<<` must name other maps, and at most {} in all", kMaxMerges));
      }
      QUORATE_RETURN_IF_ERROR(CollectEntries(other, merges, entries));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<YamlEntry>> EntriesOf(const YAML::Node& map) {
  std::vector<YamlEntry> entries;
  int merges = 0;
  QUORATE_RETURN_IF_ERROR(CollectEntries(map, merges, entries));
  std::set<std::string> later;
  for (YamlEntry& entry : std::views::reverse(entries)) {
    entry.overridden = !later.insert(entry.name).second;
  }
  return entries;
}

}  // namespace quorate::cli
