// Logging to standard error, from any thread. A line is a fixed phrase, then key=value pairs.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace quorate {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };

// Drops lines below `level`. The default is kInfo.
void SetLogLevel(LogLevel level);

void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void LogInfo(fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(LogLevel::kInfo, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogWarning(fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(LogLevel::kWarning, format, fmt::make_format_args(args...));
}

template <typename... Args>
void LogError(fmt::format_string<Args...> format, Args&&... args) {
  WriteLog(LogLevel::kError, format, fmt::make_format_args(args...));
}

}  // namespace quorate
