#include "member/cli/config/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "member/cli/config/config_file.h"
#include "member/cli/config/flags.h"
#include "member/common/base/text_file.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

constexpr std::string_view kVariablePrefix = "ETCD_";

std::string NameOfVariable(std::string_view variable) {
  std::string name = absl::AsciiStrToLower(AbslView(variable.substr(kVariablePrefix.size())));
  std::ranges::replace(name, '_', '-');
  return name;
}

const Flag* FlagOfVariable(std::string_view variable) {
  if (std::ranges::any_of(variable, absl::ascii_islower)) return nullptr;
  const std::string name = NameOfVariable(variable);
  return IsOnlyForCommandLine(name) ? nullptr : FindFlag(name);
}

Settings ReadVariables(std::span<const std::string_view> environment) {
  Settings settings;
  std::vector<std::string> unknown;
  for (const std::string_view entry : environment) {
    const size_t equals = entry.find('=');
    if (!entry.starts_with(kVariablePrefix) || equals == std::string_view::npos) continue;
    const std::string variable(entry.substr(0, equals));
    // A value that came from a file often ends in a line break.
    const std::string text(
        absl::StripAsciiWhitespace(AbslView(StripBomAndNewlines(entry.substr(equals + 1)))));
    if (text.empty()) continue;
    if (const Flag* flag = FlagOfVariable(variable)) {
      // A flag's present name wins over its old one.
      Setting& setting = settings.given[std::string(flag->name)];
      if (setting.source.empty() || NameOfVariable(variable) == flag->name)
        setting = {text, variable};
    } else {
      unknown.push_back(variable);
    }
  }
  // One notice for all, because Kubernetes sets many such variables for a Service named etcd. The
  // notice omits the values, which may be secret.
  if (!unknown.empty()) {
    settings.warnings.push_back(
        {"unknown variables ignored", absl::StrJoin(unknown, ","), "they name no flag"});
  }
  return settings;
}

// A value that is neither true nor false counts, and is refused later.
bool Asks(const Settings& settings, std::string_view name) {
  const auto found = settings.given.find(name);
  return found != settings.given.end() && flags::Switch(found->second.text).value_or(true);
}

std::string ConfigFile(const Settings& settings) {
  const auto found = settings.given.find("config-file");
  return found == settings.given.end() ? "" : found->second.text;
}

absl::StatusOr<Settings> PreferFile(const std::string& path, const Settings& flags,
                                    const Settings& variables) {
  QUORATE_ASSIGN_OR_RETURN(Settings settings, ReadConfigFile(path));
  std::vector<std::string> ignored;
  for (const Settings* others : {&flags, &variables}) {
    for (const auto& [name, setting] : others->given) {
      if (name != "config-file") ignored.push_back(setting.source);
    }
  }
  if (!ignored.empty()) {
    settings.warnings.push_back({"flags and variables ignored", absl::StrJoin(ignored, ","),
                                 "with a configuration file, nothing else counts"});
  }
  return settings;
}

}  // namespace

absl::StatusOr<Settings> ReadSettings(std::span<const std::string_view> arguments,
                                      std::span<const std::string_view> environment) {
  QUORATE_ASSIGN_OR_RETURN(Settings flags, flags::ReadCommandLine(arguments, FindFlag));
  if (Asks(flags, "help") || Asks(flags, "version")) return flags;
  Settings settings = ReadVariables(environment);
  const std::string file = ConfigFile(ConfigFile(flags).empty() ? settings : flags);
  if (!file.empty()) return PreferFile(file, flags, settings);
  for (const auto& [name, flag] : flags.given) {
    const auto [variable, added] = settings.given.emplace(name, flag);
    if (added) continue;
    if ("--" + NameOfVariable(variable->second.source) == flag.source) {
      return absl::InvalidArgumentError(fmt::format("{} and {} are both set; drop one of them",
                                                    flag.source, variable->second.source));
    }
    // One has the flag's old name, so an etcd that knows only the other would start.
    settings.warnings.push_back(
        {"variable ignored", variable->second.source, flag.source + " is set too"});
    variable->second = flag;
  }
  return settings;
}

}  // namespace quorate::cli
