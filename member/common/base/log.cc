#include "member/common/base/log.h"

#include <fcntl.h>
#include <spdlog/details/log_msg.h>
#include <spdlog/pattern_formatter.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>

#include "member/common/base/log_output.h"
#include "member/common/base/log_writer.h"

namespace quorate {
namespace {

constexpr char kConsolePattern[] = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
// The message is the rest of the object.
constexpr char kJsonPattern[] = R"({"ts":"%Y-%m-%dT%H:%M:%S.%eZ",%v)";

constexpr Duration kOutputTimeout = std::chrono::seconds(1);
constexpr size_t kLastLinesBytes = 4 << 10;

std::atomic<LogFormat> log_format = LogFormat::kConsole;
std::atomic<LogLevel> log_level = LogLevel::kInfo;

struct LogState {
  std::vector<std::shared_ptr<LogWriter>> outputs;
  // Null until SetLogOutput is called. It is set even if "stderr" is not one of the outputs.
  std::shared_ptr<LogWriter> standard_error;
  std::atomic<bool> ending = false;

  std::mutex formatting;
  spdlog::pattern_formatter console{kConsolePattern, spdlog::pattern_time_type::utc};
  spdlog::pattern_formatter json{kJsonPattern, spdlog::pattern_time_type::utc};
};

// Never destroyed, because threads may log while the process exits.
LogState& TheLog() {
  static auto* const state = new LogState;
  return *state;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  using namespace spdlog::level;
  constexpr level_enum kLevels[] = {debug, info, warn, err, off};
  return kLevels[static_cast<int>(level)];
}

// The keys are looked for in `format` and not in the line, so that no value can be mistaken for a
// key.
std::string JsonLine(LogLevel level, std::string_view format, fmt::format_args args) {
  constexpr const char* kLevels[] = {"debug", "info", "warn", "error"};
  nlohmann::ordered_json object = {{"level", kLevels[static_cast<int>(level)]}};
  const auto render = [&](size_t end) { return fmt::vformat(format.substr(0, end), args); };
  std::string key = "msg";
  size_t value_start = 0;
  for (size_t equals = 0; (equals = format.find('=', equals)) != format.npos; ++equals) {
    const size_t space = format.find_last_not_of("abcdefghijklmnopqrstuvwxyz_", equals - 1);
    if (space == format.npos || format[space] != ' ') continue;
    object[key] = render(space).substr(value_start);
    key = format.substr(space + 1, equals - space - 1);
    value_start = render(equals + 1).size();
  }
  object[key] = render(format.size()).substr(value_start);
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace).substr(1);
}

std::string FormatLine(LogLevel level, fmt::string_view format, fmt::format_args args) {
  const bool json = log_format == LogFormat::kJson;
  const std::string text =
      json ? JsonLine(level, {format.data(), format.size()}, args) : fmt::vformat(format, args);
  LogState& log = TheLog();
  spdlog::memory_buf_t line;
  const std::lock_guard lock(log.formatting);
  (json ? log.json : log.console).format({"", ToSpdlog(level), text}, line);
  return {line.data(), line.size()};
}

absl::StatusOr<std::shared_ptr<LogWriter>> StartWriter(const std::string& output,
                                                       const OpenLogOutput& open_file) {
  const auto describe_loss = [](uint64_t count) {
    return FormatLine(LogLevel::kWarning,
                      "log lines were dropped because this output did not accept them count={}",
                      fmt::make_format_args(count));
  };
  return LogWriter::Start([output, open_file] { return OpenOutput(output, 0666, open_file); },
                          describe_loss, kOutputTimeout);
}

void FlushLog() {
  std::vector<std::shared_ptr<LogWriter>> writers = TheLog().outputs;
  writers.push_back(TheLog().standard_error);
  const Instant start = Instant::clock::now();
  for (const auto& writer : writers) {
    // If an output is slow, skip ahead to the last lines, which say why the process ends.
    if (!writer->AwaitWritten(start + kOutputTimeout)) writer->Trim(kLastLinesBytes);
  }
  for (const auto& writer : writers) writer->AwaitWritten(start + 2 * kOutputTimeout);
}

void FlushLogAtExit() {
  if (!TheLog().ending) FlushLog();
}

// Replaces the default terminate handler, which could block on standard error.
[[noreturn]] void Terminate() {
  std::string cause = "unknown";
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {
    cause = "an exception of an unknown type";
  }
  WriteFatalMessage(fmt::format("terminated by an unhandled error: {}\n", cause));
  std::abort();
}

}  // namespace

absl::StatusOr<int> OpenLogFile(const std::string& path, mode_t mode) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  const int descriptor = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, mode);
  if (descriptor >= 0) return descriptor;
  const std::string cause = std::generic_category().message(errno);
  return absl::InvalidArgumentError(fmt::format("cannot write the log: {}: {}", path, cause));
}

absl::StatusOr<WriteLogLine> OpenOutput(const std::string& output, mode_t mode,
                                        const OpenLogOutput& open_file) {
  if (output == "stderr") return std::bind_front(WriteLine, STDERR_FILENO);
  if (output == "stdout") return std::bind_front(WriteLine, STDOUT_FILENO);
  if (open_file) return open_file(output);
  QUORATE_ASSIGN_OR_RETURN(const int descriptor, OpenLogFile(output, mode));
  return std::bind_front(WriteLine, descriptor);
}

absl::Status SetLogOutput(LogFormat format, const std::vector<std::string>& outputs,
                          const OpenLogOutput& open_file) {
  LogState& log = TheLog();
  if (!log.standard_error) {
    QUORATE_ASSIGN_OR_RETURN(log.standard_error, StartWriter("stderr", nullptr));
    log.outputs = {log.standard_error};
    std::atexit(FlushLogAtExit);
    std::set_terminate(Terminate);
  }
  std::vector<std::shared_ptr<LogWriter>> writers;
  for (const std::string& output : outputs) {
    writers.push_back(log.standard_error);
    if (output == "stderr") continue;
    QUORATE_ASSIGN_OR_RETURN(writers.back(), StartWriter(output, open_file));
  }
  log.outputs = std::move(writers);
  log_format = format;
  return absl::OkStatus();
}

void WriteFatalMessage(std::string text) {
  // Kubernetes shows this file in the pod's status. Elsewhere it does not exist, and is not made.
  std::fstream("/dev/termination-log", std::ios::in | std::ios::out) << text;
  LogState& log = TheLog();
  if (!log.standard_error) {
    std::fwrite(text.data(), 1, text.size(), stderr);
    return;
  }
  log.ending = true;
  log.standard_error->Add(std::move(text));
  FlushLog();
}

void SetLogLevel(LogLevel level) { log_level = level; }

void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args) {
  if (level < log_level) return;
  const std::string line = FormatLine(level, format, args);
  const LogState& log = TheLog();
  if (!log.standard_error) std::fwrite(line.data(), 1, line.size(), stderr);
  for (const auto& output : log.outputs) output->Add(line);
}

}  // namespace quorate
