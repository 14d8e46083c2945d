#include <google/protobuf/stubs/logging.h>
#include <sys/resource.h>

#include <csignal>
#include <string_view>
#include <vector>

#include "member/base/version.h"
#include "member/cli/configure.h"
#include "member/cli/flags.h"
#include "member/cli/run.h"

namespace quorate::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

int Fail(const absl::Status& status, int exit_code) {
  fmt::print(stderr, "quorate: {}\n", Message(status));
  return exit_code;
}

void PrepareProcess(const Config& config) {
  SetLogLevel(config.log_level);
  // Protobuf would log each malformed string that a client sends.
  google::protobuf::SetLogHandler(nullptr);
  // A log reader that goes away must not take the member with it.
  std::signal(SIGPIPE, SIG_IGN);
  // The soft limit is often 1024, for the sake of programs that use select.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

int Main(const std::vector<std::string_view>& arguments) {
  const absl::StatusOr<Settings> settings = ReadCommandLine(arguments);
  if (!settings.ok()) return Fail(settings.status(), kWrongUsage);
  const absl::StatusOr<Config> config = Configure(*settings);
  if (!config.ok()) return Fail(config.status(), kWrongUsage);

  if (config->show_help) {
    fmt::print("{}", Usage());
    return 0;
  }
  if (config->show_version) {
    // Scripts that are written for etcd read the first line.
    fmt::print("etcd Version: {}\nQuorate Version: {}\n", kEtcdServerVersion, Version());
    return 0;
  }
  PrepareProcess(*config);
  const absl::Status outcome = RunMember(*config);
  return outcome.ok() ? 0 : Fail(outcome, kFailure);
}

}  // namespace
}  // namespace quorate::cli

int main(int argc, char** argv) { return quorate::cli::Main({argv + 1, argv + argc}); }
