// The unparsed values of flags, and how they are read from a command line.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/quote.h"
#include "member/common/base/text_file.h"
#include "member/common/flags/table.h"

namespace quorate::flags {

// A warning about a setting that is ignored. It is logged once, at start-up.
struct Warning {
  std::string phrase;
  std::string names;
  std::string reason;
};

struct Setting {
  std::string text;
  // Where it was written, for messages: "--name", "ETCD_NAME" or "etcd.yaml:3: name".
  std::string source;
};

struct Settings {
  // Keyed by the flag's name in the table of flags.
  std::map<std::string, Setting, std::less<>> given;
  std::vector<Warning> warnings;
};

// `arguments` have Go's syntax: one or two dashes, then `name value` or `name=value`; a switch
// takes only `name` or `name=false`. If a flag is repeated, the last value counts. A line ending
// after an argument, as from a script that was saved on Windows, is ignored.
template <typename Target>
absl::StatusOr<Settings> ReadCommandLine(std::span<const std::string_view> arguments,
                                         const Flag<Target>* (*find_flag)(std::string_view)) {
  Settings settings;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view argument = arguments[i] == "-h" ? "--help" : StripBomAndNewlines(arguments[i]);
    // It ends the flags, and nothing but flags is taken.
    if (argument == "--" && i + 1 == arguments.size()) break;
    if (!argument.starts_with('-')) {
      return absl::InvalidArgumentError(
          fmt::format("unexpected argument {}; write flags as --name=value", Quoted(arguments[i])));
    }
    argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
    const std::string name(argument.substr(0, argument.find('=')));
    const Flag<Target>* flag = find_flag(name);
    if (flag == nullptr) {
      return absl::InvalidArgumentError(
          fmt::format("unknown flag {}; --help lists the flags", Quoted("--" + name)));
    }
    Setting& setting = settings.given[std::string(flag->name)];
    const std::string earlier = flag->repeatable && !setting.text.empty() ? setting.text + ',' : "";
    setting.source = "--" + name;
    if (argument.size() > name.size()) {
      setting.text = StripBomAndNewlines(argument.substr(name.size() + 1));
    } else if (flag->placeholder.empty()) {
      setting.text = "true";
    } else if (++i < arguments.size()) {
      setting.text = StripBomAndNewlines(arguments[i]);
    } else {
      return absl::InvalidArgumentError(
          fmt::format("--{0} needs a value, as in --{0}={1}", name, flag->placeholder));
    }
    setting.text.insert(0, earlier);
  }
  return settings;
}

}  // namespace quorate::flags
