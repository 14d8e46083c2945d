// The options that `quorate` and the plugin share.
#pragma once

#include "member/common/commands/log.h"
#include "member/common/commands/quota.h"
#include "member/common/commands/undelete.h"

namespace CLI {
class App;
}

namespace quorate::commands {

inline constexpr char kLogHelp[] = "Show when a key was changed, and by whom";
inline constexpr char kUndeleteHelp[] = "Put keys back as they were at a time or a revision";
inline constexpr char kQuotaHelp[] = "Limit the bytes of a prefix, or the requests of a user";

struct QuotaVerb {
  QuotaOptions::Verb verb;
  const char* name;
  const char* help;
};

inline constexpr QuotaVerb kQuotaVerbs[] = {
    {QuotaOptions::Verb::kSet, "set", "Set or change a quota"},
    {QuotaOptions::Verb::kList, "list", "Show the quotas, and what each prefix holds"},
    {QuotaOptions::Verb::kDelete, "delete", "Delete a quota"}};

void AddLogFlags(CLI::App& command, LogOptions& options);
void AddUndeleteFlags(CLI::App& command, UndeleteOptions& options);
void AddQuotaFlags(CLI::App& command, QuotaOptions::Verb verb, QuotaOptions& options);

}  // namespace quorate::commands
