// The table of flags. The sources of settings.h only find their texts; the table turns those into a
// Config.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/cli/config.h"
#include "member/common/base/status.h"
#include "member/common/flags/table.h"

namespace quorate::cli {

using Flag = flags::Flag<Config>;

// The flags that have an effect.
std::span<const Flag> AllFlags();

// The rest of etcd's. Setting one adds a notice to the Config or, if Quorate would break its
// promise, fails. Its `help` says why.
std::span<const Flag> ForeignFlags();

// Looks in both tables, and knows the names that older versions of etcd have. Null if there is
// none.
const Flag* FindFlag(std::string_view name);

// Whether a variable or a key of the configuration file with this name is none of ours.
bool IsOnlyForCommandLine(std::string_view name);

std::string Usage();

}  // namespace quorate::cli
