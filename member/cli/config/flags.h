// The table of flags. settings.h finds each flag's text, and this table parses the text into a
// Config.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/cli/config/config.h"
#include "member/common/base/status.h"
#include "member/common/flags/table.h"

namespace quorate::cli {

using Flag = flags::Flag<Config>;

// etcd accepts these on its command line, and does nothing with them.
inline constexpr std::string_view kIgnoredByEtcd[] = {"cluster-active-size",
                                                      "cluster-remove-delay",
                                                      "cluster-sync-interval",
                                                      "config",
                                                      "force",
                                                      "max-result-buffer",
                                                      "max-retry-attempts",
                                                      "peer-heartbeat-interval",
                                                      "peer-election-timeout",
                                                      "retry-interval",
                                                      "snapshot",
                                                      "v",
                                                      "vv",
                                                      "test.coverprofile",
                                                      "test.outputdir"};

// The flags that have an effect.
std::span<const Flag> AllFlags();

// The rest of etcd's flags. Setting one adds a notice to the Config, or fails if ignoring the flag
// would mislead the user. The flag's `help` gives the reason.
std::span<const Flag> UnsupportedFlags();

// Looks in both tables, and also accepts the names from older etcd versions. Null if not found.
const Flag* FindFlag(std::string_view name);

// Whether this name is a flag only on the command line, and not as a variable or a key of the
// configuration file.
bool IsOnlyForCommandLine(std::string_view name);

std::string Usage();

}  // namespace quorate::cli
