#include "member/replica/leader/format_upgrader.h"

#include "member/common/base/log.h"
#include "member/replica/own_commands.h"

namespace quorate::replica {

// Uses the log's latest configuration, so that a member that is being added can publish its format
// first.
void FormatUpgrader::Advance() {
  if (context_.core.leadership() == nullptr || raising_) return;
  uint32_t common = context_.options.format;
  for (const api::Member& member : context_.core.log().configuration().members()) {
    common = std::min(common, FormatOf(member));
  }
  if (common <= context_.store->format()) return;
  LogInfo("every member reads a newer format, so the cluster moves to it format={}", common);
  api::Command command = OwnCommand();
  command.set_raise_format(common);
  raising_ = true;
  proposals_.Add(std::move(command), [this](const auto&) { raising_ = false; });
}

}  // namespace quorate::replica
