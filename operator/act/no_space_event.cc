#include "operator/act/no_space_event.h"

#include <fmt/format.h>

#include "member/common/client/diagnosis_methods.h"
#include "member/common/reports/usage.h"

namespace quorate::act {

std::optional<model::Event> NoSpaceEvent::After(const model::Observed& observed,
                                                const std::string& leader) {
  const auto report = observed.reports.find(leader);
  if (report == observed.reports.end()) return std::nullopt;
  const bool alarmed = !report->second.no_space.empty();
  if (std::exchange(alarmed_, alarmed) || !alarmed) return std::nullopt;
  std::string message = "NOSPACE stops writes that add data. ";
  // The command also works where this call has taken too long.
  if (const auto usage = members_.Call(leader, client::kUsage, admin::v1::UsageRequest());
      usage.ok() && !usage->prefixes().empty()) {
    message += reports::LargestPrefixText(*usage) + " ";
  }
  message += fmt::format("See what fills it with: kubectl quorate usage {} -n {}",
                         observed.cluster.name, observed.cluster.ns);
  return model::Event{"NoSpace", message, /*warning=*/true};
}

}  // namespace quorate::act
