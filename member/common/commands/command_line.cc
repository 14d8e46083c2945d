#include "member/common/commands/command_line.h"

#include <absl/strings/numbers.h>

#include <CLI/CLI.hpp>

namespace quorate::commands {
namespace {

// CLI11 would treat an empty value as an absent option.
CLI::Option* AddText(CLI::App& command, const char* name, const char* placeholder,
                     std::optional<std::string>& text, const char* help) {
  const auto set = [&text](const std::string& value) { text = value; };
  return command.add_option_function<std::string>(name, set, help)->type_name(placeholder);
}

// CLI11 would read 010 as octal.
template <typename Target>
void AddNumber(CLI::App& command, const char* name, int64_t least, Target& target,
               const char* help) {
  const auto set = [name, least, &target](const std::string& text) {
    int64_t number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < least) {
      throw CLI::ValidationError(name, fmt::format("write a whole number from {}", least));
    }
    target = number;
  };
  command.add_option_function<std::string>(name, set, help)->type_name("N");
}

void AddKeyFlags(CLI::App& command, KeyChoice& keys) {
  command
      .add_option_function<std::string>(
          "KEY", [&keys](const std::string& key) { keys.key = key; }, "The key, or the prefix")
      ->required();
  command.add_flag("--prefix", keys.prefix, "All keys that start with KEY");
  AddText(command, "--archive", "URL", keys.archive_url,
          "The archive to read past the compaction; by default the cluster's own");
}

}  // namespace

void AddLogFlags(CLI::App& command, LogOptions& options) {
  AddKeyFlags(command, options.keys);
  AddNumber(command, "--limit", 0, options.limit,
            "How many changes to show; by default 20, and 0 is all");
}

void AddUndeleteFlags(CLI::App& command, UndeleteOptions& options) {
  AddKeyFlags(command, options.keys);
  AddText(command, "--time", "TIME", options.time, "Such as 2027-01-04T10:00:00Z or -10m");
  AddNumber(command, "--revision", 1, options.revision, "In place of --time");
  command.add_flag("--dry-run", options.dry_run, "Only show what would change");
  command.add_flag("--overwrite", options.rules.overwrite, "Also replace later values");
  command.add_flag("--without-lease", options.rules.without_lease,
                   "Also write the keys whose lease has ended; they then never expire");
}

void AddQuotaFlags(CLI::App& command, QuotaOptions::Verb verb, QuotaOptions& options) {
  command.preparse_callback([verb, &options](size_t) { options.verb = verb; });
  if (verb == QuotaOptions::Verb::kList) return;
  AddText(command, "--prefix", "PREFIX", options.prefix, "The keys that start with this");
  AddText(command, "--name", "USER", options.user, "A user, in place of --prefix");
  if (verb == QuotaOptions::Verb::kDelete) return;
  AddText(command, "--bytes", "SIZE", options.bytes,
          "For a prefix, with its history; such as 500MB or 1GiB");
  AddNumber(command, "--requests-per-second", 1, options.requests_per_second,
            "For a user, on each member");
}

}  // namespace quorate::commands
