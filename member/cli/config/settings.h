// Finds the texts of the flags: on the command line, in ETCD_* variables or in a file.
#pragma once

#include <span>
#include <string_view>

#include "member/cli/config/flags.h"
#include "member/common/base/status.h"

namespace quorate::cli {

using flags::Setting;
using flags::Settings;

// `environment` has NAME=VALUE entries. If it or `arguments` name a configuration file, only that
// file is used.
absl::StatusOr<Settings> ReadSettings(std::span<const std::string_view> arguments,
                                      std::span<const std::string_view> environment);

}  // namespace quorate::cli
