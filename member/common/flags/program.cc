#include "member/common/flags/program.h"

#include <google/protobuf/stubs/logging.h>
#include <sys/resource.h>

#include <csignal>

#include "member/common/base/log.h"
#include "member/common/base/log_output.h"

namespace quorate::flags {

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("cannot write the output: " +
                                std::generic_category().message(errno));
}

int Fail(const absl::Status& status, int exit_code) {
  WriteFatalMessage(fmt::format("quorate: {}\n", Message(status)));
  return exit_code;
}

void PrepareProcess() {
  // Protobuf would log each malformed string that a client sends.
  google::protobuf::SetLogHandler(nullptr);
  // A log reader that goes away must not kill the process.
  std::signal(SIGPIPE, SIG_IGN);
  // etcd ignores these too, and tools such as logrotate send them.
  for (const int ignored : {SIGUSR1, SIGUSR2, SIGALRM}) std::signal(ignored, SIG_IGN);
  // The soft limit is often 1024, for the sake of programs that use select.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void LogWarnings(const std::vector<Warning>& warnings) {
  for (const Warning& warning : warnings) {
    LogWarning("{} name={} reason={}", warning.phrase, warning.names, warning.reason);
  }
}

}  // namespace quorate::flags
