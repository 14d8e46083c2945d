#include <unistd.h>

#include <filesystem>
#include <string_view>
#include <vector>

#include "member/cli/commands/backup_command.h"
#include "member/cli/commands/diagnosis_command.h"
#include "member/cli/commands/follow_command.h"
#include "member/cli/commands/shared_command.h"
#include "member/cli/commands/snapshot_command.h"
#include "member/cli/config/configure.h"
#include "member/cli/config/flags.h"
#include "member/cli/discovery/default_host.h"
#include "member/cli/server/rotated_log.h"
#include "member/cli/server/run.h"
#include "member/common/base/version.h"
#include "member/common/flags/program.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

std::vector<std::string_view> Environment() {
  std::vector<std::string_view> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

absl::Status Run(Config config) {
  if (config.show_help) {
    fmt::print("{}", Usage());
    return absl::OkStatus();
  }
  if (config.show_version) {
    // Scripts that are written for etcd read the first line.
    fmt::print("etcd Version: {}\nQuorate Version: {}\n", kEtcdServerVersion, Version());
    return absl::OkStatus();
  }
  SetLogLevel(config.log_level);
  OpenLogOutput open_file;
  if (config.log_rotation) open_file = std::bind_front(OpenRotatedLog, *config.log_rotation);
  QUORATE_RETURN_IF_ERROR(SetLogOutput(config.log_format, config.log_outputs, open_file));
  flags::LogWarnings(config.warnings);
  if (const auto& jwt = config.jwt) {
    auto key = service::JwtKey::Load(jwt->method, jwt->private_key_file, jwt->public_key_file);
    if (!key.ok()) return flags::About("--auth-token", key.status());
    config.replica.token_signer = std::make_shared<service::JwtSigner>(*std::move(key), jwt->ttl);
  }
  absl::Status outcome = RunMember(config);
  // The cause is always printed to standard error, so log it only if the log goes elsewhere.
  if (!outcome.ok() && config.log_outputs != std::vector<std::string>{"stderr"}) {
    LogError("member failed cause={}", Message(outcome));
  }
  return outcome;
}

absl::StatusOr<Config> ReadConfig(std::span<const std::string_view> arguments) {
  QUORATE_ASSIGN_OR_RETURN(const Settings settings, ReadSettings(arguments, Environment()));
  QUORATE_ASSIGN_OR_RETURN(const flags::Memory memory, flags::ReadOwnMemory());
  return Configure(settings, memory, DefaultHost());
}

// The proxy is a separate program, because just loading the storage and backup libraries would add
// more than half to its memory. `arguments` begin with the word grpc-proxy.
int BecomeProxy(char** arguments) {
  std::error_code error;
  std::string path =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / "quorate-proxy";
  if (!error) {
    arguments[0] = path.data();
    execv(path.c_str(), arguments);
    error = {errno, std::system_category()};
  }
  return flags::Fail(
      absl::NotFoundError(fmt::format("cannot run {}: {}; it must be installed beside quorate",
                                      path, error.message())),
      1);
}

int Main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  const std::string_view first = arguments.empty() ? "" : arguments[0];
  if (first == "grpc-proxy") return BecomeProxy(argv + 1);
  if (first == "backup") {
    return flags::RunCommand(
        ReadBackupCommand(std::span(arguments).subspan(1), WallTime::clock::now()),
        RunBackupCommand);
  }
  if (first == "follow") {
    return flags::RunCommand(ReadFollowCommand(std::span(arguments).subspan(1)), RunFollowCommand);
  }
  if (first == "top" || first == "usage") {
    return flags::RunCommand(ReadDiagnosisCommand(arguments), RunDiagnosisCommand);
  }
  if (first == "log" || first == "undelete" || first == "quota") {
    return flags::RunCommand(ReadSharedCommand(arguments), RunSharedCommand);
  }
  if (first == "snapshot") {
    return flags::RunCommand(ReadSnapshotCommand(std::span(arguments).subspan(1)),
                             RunSnapshotCommand);
  }
  return flags::RunCommand(ReadConfig(arguments), Run);
}

}  // namespace
}  // namespace quorate::cli

// jemalloc reads this. By default it keeps freed memory for ten seconds, and after that for as long
// as the thread that freed it stays idle. All of that memory counts against the limit.
extern "C" {
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";
}

int main(int argc, char** argv) { return quorate::cli::Main(argc, argv); }
