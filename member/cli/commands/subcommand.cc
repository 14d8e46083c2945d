#include "member/cli/commands/subcommand.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "member/cli/config/flags.h"
#include "member/common/base/command_words.h"
#include "member/common/base/text_file.h"

namespace quorate::cli {
namespace {

constexpr uint64_t kQuietBelowBytes = 64 << 20;
constexpr std::chrono::seconds kQuietFor{2};

std::atomic<bool> interrupted = false;

}  // namespace

absl::StatusOr<std::string> ParseArguments(CLI::App& app,
                                           std::span<const std::string_view> arguments,
                                           std::string_view see) {
  std::vector<std::string> words;
  words.reserve(arguments.size());
  for (const std::string_view each : arguments) words.emplace_back(StripBomAndNewlines(each));
  try {
    app.parse(ForParser(words));
    return "";
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(fmt::format("{}; see {}", error.what(), see));
  }
}

void AddMemberFlag(CLI::App& command, const std::string& name, Settings& settings,
                   std::string_view omitted) {
  const Flag& flag = *FindFlag(name);
  const std::string spelled = "--" + name.substr(omitted.size());
  const auto set = [&settings, name, spelled](const std::string& text) {
    settings.given[name] = {text, spelled};
  };
  const std::string help(flag.help);
  if (flag.placeholder.empty()) {
    // CLI11 reads "--flag" and "--flag=true" as 1, and "--flag=false" as -1.
    command.add_flag_function(spelled, [set](int64_t on) { set(on > 0 ? "true" : "false"); }, help);
    return;
  }
  command.add_option_function<std::string>(spelled, set, help)
      ->type_name(std::string(flag.placeholder))
      ->default_str(std::string(flag.default_text));
}

void AddArchiveFlags(CLI::App& command, Settings& settings) {
  for (const char* flag :
       {"backup-storage-endpoint", "backup-storage-account", "backup-storage-ca-file",
        "backup-storage-credentials-dir", "backup-s3-endpoint", "backup-s3-region",
        "backup-s3-path-style", "backup-s3-ca-file", "backup-s3-credentials-dir",
        "backup-encryption-key-file"}) {
    AddMemberFlag(command, flag, settings, "backup-");
  }
}

absl::Status SetArchiveUrl(const std::string& url, const std::string& source, Settings& settings) {
  admin::v1::Location location;
  if (const absl::Status valid = bucket::SetUrl(url, location); !valid.ok()) {
    return absl::InvalidArgumentError(
        fmt::format("{}; the endpoint's URL goes in --storage-endpoint", Message(valid)));
  }
  settings.given["backup-url"] = {url, source};
  return absl::OkStatus();
}

void AddNewClusterFlags(CLI::App& command, Settings& settings) {
  for (const char* name : {"name", "data-dir", "wal-dir", "initial-cluster",
                           "initial-cluster-token", "initial-advertise-peer-urls"}) {
    AddMemberFlag(command, name, settings);
  }
}

void CatchInterrupts() {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });
}

absl::Status Interruption() {
  return interrupted ? absl::CancelledError("interrupted") : absl::OkStatus();
}

std::function<absl::Status(uint64_t, uint64_t)> ProgressMeter(std::string activity) {
  return [activity = std::move(activity), shown = uint64_t{0}, shown_at = Instant::clock::now()](
             uint64_t done, uint64_t total) mutable {
    const uint64_t percent = total == 0 ? 0 : std::min<uint64_t>(100 * done / total, 99);
    const Instant now = Instant::clock::now();
    if ((total >= kQuietBelowBytes && percent / 10 != shown / 10) || now - shown_at >= kQuietFor) {
      shown = percent;
      shown_at = now;
      // Unlike fmt::print, this does not throw if nobody is reading any more.
      std::fputs(fmt::format("{}: {}%\n", activity, percent).c_str(), stderr);
    }
    return Interruption();
  };
}

}  // namespace quorate::cli
