#include "member/common/reports/diagnosis_flags.h"

#include <CLI/CLI.hpp>

namespace quorate::reports {

void AddTopFlags(CLI::App& command, TopOptions& options) {
  command.add_option("--by", options.by, "What to count by; by default the user")
      ->check(CLI::IsMember({"user", "client", "prefix"}));
  command.add_option("--sort", options.sort, "What to sort by; by default the requests")
      ->check(CLI::IsMember({"requests", "bytes", "time", "refused"}));
  command.add_option("--limit", options.limit, "How many rows to show; by default 20")
      ->check(CLI::Range(1, 100'000));
  command.add_flag("--watch", options.watch, "Show it again every two seconds");
}

void AddUsageFlags(CLI::App& command, admin::v1::UsageRequest& request) {
  command.add_option_function<std::string>(
      "PREFIX", [&request](const std::string& prefix) { request.set_prefix(prefix); },
      "Only the keys that start with this");
  command
      .add_option_function<uint32_t>(
          "--depth", [&request](uint32_t depth) { request.set_depth(depth); },
          "How many levels of prefixes to show; by default 3")
      ->check(CLI::Range(1, 16));
  command
      .add_option_function<uint32_t>(
          "--limit", [&request](uint32_t limit) { request.set_limit(limit); },
          "How many prefixes to show; by default 20")
      ->check(CLI::Range(1, 1000));
}

}  // namespace quorate::reports
