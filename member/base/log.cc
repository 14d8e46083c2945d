#include "member/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <memory>
#include <nlohmann/json.hpp>

#include "member/base/log_output.h"

namespace quorate {
namespace {

constexpr char kConsolePattern[] = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
// The message is the rest of the object.
constexpr char kJsonPattern[] = R"({"ts":"%Y-%m-%dT%H:%M:%S.%eZ",%v)";

std::atomic<LogFormat> log_format = LogFormat::kConsole;

// Never destroyed, because threads may log while the process exits.
spdlog::logger& Logger() {
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("quorate", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern(kConsolePattern, spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  using namespace spdlog::level;
  constexpr level_enum kLevels[] = {debug, info, warn, err, off};
  return kLevels[static_cast<int>(level)];
}

spdlog::sink_ptr OpenSink(const std::string& output) {
  if (output == "stderr") return std::make_shared<spdlog::sinks::stderr_sink_mt>();
  if (output == "stdout") return std::make_shared<spdlog::sinks::stdout_sink_mt>();
  return std::make_shared<spdlog::sinks::basic_file_sink_mt>(output);
}

// The keys are looked for in `format` and not in the line, so that no value can pass for one.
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

}  // namespace

absl::Status SetLogOutput(LogFormat format, const std::vector<std::string>& outputs) {
  std::vector<spdlog::sink_ptr> sinks;
  try {
    for (const std::string& output : outputs) sinks.push_back(OpenSink(output));
  } catch (const spdlog::spdlog_ex& error) {
    return absl::InvalidArgumentError(fmt::format("cannot write the log: {}", error.what()));
  }
  Logger().sinks() = std::move(sinks);
  Logger().set_pattern(format == LogFormat::kJson ? kJsonPattern : kConsolePattern,
                       spdlog::pattern_time_type::utc);
  Logger().flush_on(spdlog::level::debug);
  log_format = format;
  return absl::OkStatus();
}

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  const std::string line = log_format == LogFormat::kJson
                               ? JsonLine(level, {format.data(), format.size()}, args)
                               : fmt::vformat(format, args);
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

}  // namespace quorate
