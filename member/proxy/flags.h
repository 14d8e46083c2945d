// The command line of `quorate grpc-proxy`, which is that of `etcd grpc-proxy`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/log.h"
#include "member/common/base/log_output.h"
#include "member/common/flags/settings.h"
#include "member/proxy/proxy.h"

namespace quorate::proxy {

struct Command {
  bool show_help = false;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kConsole;
  std::vector<flags::Warning> warnings;
  Options options;
};

// `arguments` follow the word grpc-proxy. It reads no file.
absl::StatusOr<Command> ReadCommand(std::span<const std::string_view> arguments,
                                    const flags::Memory& memory);

std::string Usage();

}  // namespace quorate::proxy
