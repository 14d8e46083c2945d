#include "operator/kube/process.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "operator/kube/backoff.h"

namespace quorate::kube {
namespace {

constexpr Duration kPollInterval = std::chrono::milliseconds(10);
constexpr int kKilledBySignal = 128;

std::vector<std::string> EnvironmentWith(const Process::Variables& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : changes) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

absl::Status CannotRun(const std::string& name, int error) {
  return absl::FailedPreconditionError(
      fmt::format("cannot run {}: {}{}", name, std::generic_category().message(error),
                  error == ENOENT ? "; install it, and put it on PATH" : ""));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(std::vector<std::string> command, Mode mode,
                                                        const Variables& variables) {
  std::unique_ptr<Process> process(new Process(command.front(), mode));
  // Prepare everything before the fork: the child of a multithreaded process must not allocate.
  std::vector<std::string> environment = EnvironmentWith(variables);
  const std::vector<char*> argv = PointersTo(command);
  const std::vector<char*> envp = PointersTo(environment);
  const pid_t parent = getpid();

  // A successful exec closes the pipe, and a failed one sends its errno.
  int report[2];
  if (pipe2(report, O_CLOEXEC) != 0) return CannotRun(process->name_, errno);
  process->pid_ = fork();
  int error = process->pid_ < 0 ? errno : 0;
  if (process->pid_ == 0) {
    process->PrepareChild(parent);
    execvpe(argv[0], argv.data(), envp.data());
    error = errno;
    _exit(write(report[1], &error, sizeof error) > 0 ? 1 : 2);
  }
  close(report[1]);
  const bool failed = read(report[0], &error, sizeof error) > 0 || error != 0;
  close(report[0]);
  if (failed) return CannotRun(process->name_, error);
  return process;
}

void Process::PrepareChild(pid_t parent) const {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  if (mode_ != Mode::kForeground) dup2(output_.descriptor(), STDOUT_FILENO);
  if (mode_ == Mode::kInteractive) std::signal(SIGINT, SIG_IGN);
  if (mode_ == Mode::kBackground) {
    setpgid(0, 0);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(errors_.descriptor(), STDERR_FILENO);
  }
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

absl::StatusOr<std::string> Process::Run(std::vector<std::string> command,
                                         const std::stop_token& stop) {
  QUORATE_ASSIGN_OR_RETURN(const auto process, Start(std::move(command), Mode::kBackground));
  QUORATE_ASSIGN_OR_RETURN(const int code, process->Wait(stop));
  if (code != 0) return process->ExitError();
  return process->output_.Read();
}

Process::~Process() {
  if (pid_ < 0 || ExitCode()) return;
  // Only a foreground program, which the user asked for, needs time to clean up.
  kill(mode_ == Mode::kBackground ? -pid_ : pid_, mode_ == Mode::kForeground ? SIGTERM : SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> Process::ExitCode() {
  int status = 0;
  if (!exit_code_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : kKilledBySignal + WTERMSIG(status);
  }
  return exit_code_;
}

absl::StatusOr<int> Process::Wait(const std::stop_token& stop) {
  while (!ExitCode()) {
    if (stop.stop_requested()) return absl::CancelledError("stopping");
    Sleep(kPollInterval, stop);
  }
  return *exit_code_;
}

absl::StatusOr<std::string> Process::FirstLine(Instant deadline, const std::stop_token& stop) {
  while (!ExitCode()) {
    const std::string text = output_.Read();
    if (const size_t end = text.find('\n'); end != text.npos) return text.substr(0, end);
    if (stop.stop_requested()) return absl::CancelledError("stopping");
    if (SystemClock().Now() >= deadline)
      return absl::DeadlineExceededError(name_ + " printed nothing in time");
    Sleep(kPollInterval, stop);
  }
  return ExitError();
}

absl::Status Process::ExitError() const {
  const std::string errors(absl::StripAsciiWhitespace(errors_.Read()));
  if (errors.empty()) {
    return absl::UnavailableError(fmt::format("{} exited with code {}", name_, *exit_code_));
  }
  return absl::UnavailableError(
      fmt::format("{}: {}", name_, errors.substr(errors.rfind('\n') + 1)));
}

}  // namespace quorate::kube
