// kubectl-quorate, which kubectl runs as `kubectl quorate`.
#include <unistd.h>

#include <csignal>
#include <thread>
#include <vector>

#include "operator/plugin/command_line.h"
#include "operator/plugin/terminal.h"

namespace quorate::plugin {
namespace {

constexpr int kFailed = 1;
constexpr int kInterrupted = 130;

// Turns signals into a stop request, so that we can close the tunnels and tell the user what
// continues to run.
std::stop_token StopOnSignal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Under nohup, SIGHUP is ignored and must stay ignored.
  struct sigaction hangup = {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::stop_source source;
  std::thread([signals, source]() mutable {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    // A second signal exits without cleaning up.
    sigwait(&signals, &signal);
    _exit(kInterrupted);
  }).detach();
  return source.get_token();
}

int Main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool completes = !words.empty() && words.front() == "__complete";
  const std::variant<int, Invocation> parsed =
      completes ? Completion(std::span(words).subspan(1)) : ParseCommandLine(words);
  if (const int* code = std::get_if<int>(&parsed)) return *code;
  // gRPC would log each failed handshake into the output, where it is reported anyway.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  const absl::StatusOr<int> code = std::get<Invocation>(parsed)(StopOnSignal());
  if (code.ok()) return *code;
  if (absl::IsCancelled(code.status())) return kInterrupted;
  PrintToStderr(fmt::format("error: {}\n", Message(code.status())));
  return kFailed;
}

}  // namespace
}  // namespace quorate::plugin

int main(int argc, char** argv) { return quorate::plugin::Main(argc, argv); }
