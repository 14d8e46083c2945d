#include "member/common/reports/follow.h"

#include <fmt/format.h>

#include "member/common/reports/json.h"
#include "member/common/reports/text.h"

namespace quorate::reports {
namespace {

using admin::v1::FollowState;
using admin::v1::FollowStatus;
using admin::v1::Promotion;

std::string PhaseName(const FollowStatus& status) {
  constexpr const char* kNames[] = {"Primary", "Copying", "Standby", "Promoting", "Aborting"};
  if (status.awaits_copy()) return "Copying";
  if (!status.state().diverged().empty()) return "Diverged";
  return FollowState::Phase_IsValid(status.state().phase()) ? kNames[status.state().phase()]
                                                            : "Unknown";
}

const std::string& ErrorOf(const FollowState& state) {
  return state.diverged().empty() ? state.report().error() : state.diverged();
}

bool HasCopy(const FollowState& state) {
  return state.phase() != FollowState::PRIMARY && state.phase() != FollowState::COPYING;
}

std::string FenceText(const FollowState& state) {
  if (state.promotion().state() != Promotion::DONE) return "";
  if (state.report().source_unfenced()) return "LIFTED: the old source can take writes; stop it";
  return state.promotion().fenced() ? "raised" : "not raised until the old source is reached";
}

}  // namespace

std::string PromotionText(const Promotion& promotion) {
  if (promotion.state() == Promotion::REQUESTED) return "under way";
  if (promotion.state() == Promotion::REFUSED) return "refused: " + Printable(promotion.refusal());
  if (promotion.state() != Promotion::DONE) return "";
  if (!promotion.force()) {
    return fmt::format("done at revision {}, with nothing lost", promotion.last_copied());
  }
  return fmt::format(
      "forced; any write that the source took after revision {} is lost. The source was last seen "
      "at revision {}, and had been out of reach or ahead for {} s. Revisions go on from {}",
      promotion.last_copied(), std::max(promotion.source_revision(), promotion.last_copied()),
      promotion.lag_ms() / 1000, promotion.first_revision());
}

std::string FollowStatusAsText(const FollowStatus& status) {
  const FollowState& state = status.state();
  const admin::v1::FollowReport& report = state.report();
  std::string text;
  const auto line = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) text += fmt::format("{:<11}{}\n", title, Printable(value));
  };
  line("Phase:", PhaseName(status));
  line("Source:", status.source());
  line("Revision:", std::to_string(status.revision()));
  line("Copy:", report.progress());
  if (HasCopy(state))
    line("Lag:", fmt::format("{:.1f} s", static_cast<double>(report.lag_ms()) / 1000));
  if (HasCopy(state) && report.proven_at_ms() != 0) {
    line("Proof:", fmt::format("equal hashes at revision {}, {}", report.proven_revision(),
                               FormatUnixMillis(report.proven_at_ms())));
  }
  for (const std::string& straggler : report.stragglers()) line("Straggler:", straggler);
  if (report.standby_id() != 0) line("Standby:", fmt::format("cluster {:x}", report.standby_id()));
  line("Promotion:", PromotionText(state.promotion()));
  line("Fence:", FenceText(state));
  line("Error:", ErrorOf(state));
  return text;
}

std::string FollowStatusAsJson(const FollowStatus& status) {
  const FollowState& state = status.state();
  const admin::v1::FollowReport& report = state.report();
  const auto id = [](uint64_t number) {
    return number == 0 ? Json() : Json(fmt::format("{:x}", number));
  };
  Json proof;
  if (report.proven_at_ms() != 0) {
    proof = {{"revision", report.proven_revision()},
             {"time", FormatUnixMillis(report.proven_at_ms())}};
  }
  Json promotion;
  if (const Promotion& last = state.promotion(); last.state() != Promotion::NONE) {
    promotion = {
        {"state", last.state() == Promotion::DONE      ? "Done"
                  : last.state() == Promotion::REFUSED ? "Refused"
                                                       : "Requested"},
        {"forced", last.force()},
        {"refusal", last.refusal()},
        {"lastCopiedRevision", last.last_copied()},
        {"lastSeenSourceRevision", last.force() ? last.source_revision() : last.last_copied()},
        {"firstRevision", last.first_revision()},
        {"sourceFenced", last.fenced() && !report.source_unfenced()}};
  }
  const Json json = {
      {"clusterID", id(status.cluster_id())},
      {"phase", PhaseName(status)},
      {"source", status.source()},
      {"sourceClusterID", id(state.source_id())},
      {"standbyClusterID", id(report.standby_id())},
      {"revision", status.revision()},
      {"sourceRevision", report.source_revision()},
      {"lagSeconds", static_cast<double>(report.lag_ms()) / 1000},
      {"progress", report.progress()},
      {"proof", proof},
      {"stragglers", std::vector(report.stragglers().begin(), report.stragglers().end())},
      {"promotion", promotion},
      {"error", ErrorOf(state)}};
  return JsonText(json);
}

std::string WithoutKeys(std::string_view text) {
  constexpr std::string_view kOpening = "the key \"";
  std::string kept;
  for (size_t at = text.find(kOpening); at != text.npos; at = text.find(kOpening)) {
    kept.append(text.substr(0, at)).append("a key");
    at += kOpening.size();
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    text.remove_prefix(std::min(at + 1, text.size()));
  }
  return kept.append(text);
}

}  // namespace quorate::reports
