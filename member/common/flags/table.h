// A table of flags, which gives a command its syntax, its defaults and its help.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::flags {

template <typename Target>
struct Flag {
  std::string_view name;
  // What the value is, for the help. Empty for a flag that needs no value.
  std::string_view placeholder;
  std::string_view default_text;
  std::string_view help;
  std::function<absl::Status(std::string_view text, Target& target)> set;
  // The value is a list, and each occurrence of the flag on the command line appends to it.
  bool repeatable = false;
};

// Null if there is none.
template <typename Target>
const Flag<Target>* FindIn(std::initializer_list<std::span<const Flag<Target>>> tables,
                           std::string_view name) {
  for (const std::span<const Flag<Target>> table : tables) {
    const auto found = std::ranges::find(table, name, &Flag<Target>::name);
    if (found != table.end()) return &*found;
  }
  return nullptr;
}

template <typename Target>
std::string Help(std::span<const Flag<Target>> table) {
  std::string usage;
  for (const Flag<Target>& flag : table) {
    usage += fmt::format("  --{}", flag.name);
    if (!flag.placeholder.empty()) {
      usage += fmt::format(" {}", flag.placeholder);
      if (!flag.default_text.empty()) usage += fmt::format(" (default {})", flag.default_text);
    }
    usage += fmt::format("\n      {}\n", flag.help);
  }
  return usage;
}

}  // namespace quorate::flags
