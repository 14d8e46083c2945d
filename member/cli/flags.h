// The table of flags. A source of settings, such as the command line, only finds their texts; the
// table turns those into a Config.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "member/base/status.h"
#include "member/cli/config.h"

namespace quorate::cli {

struct Flag {
  std::string_view name;
  // What the value is, for the help. Empty for a flag that needs no value.
  std::string_view placeholder;
  std::string_view default_text;
  std::string_view help;
  std::function<absl::Status(std::string_view text, Config& config)> set;
};

std::span<const Flag> AllFlags();

// The text of each flag that was given, by name.
using Settings = std::map<std::string, std::string, std::less<>>;

// Reads Go's syntax: one or two dashes, then `name value` or `name=value`; a switch takes only
// `name` or `name=false`. The last mention of a flag counts.
absl::StatusOr<Settings> ReadCommandLine(std::span<const std::string_view> arguments);

std::string Usage();

}  // namespace quorate::cli
