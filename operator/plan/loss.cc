#include "operator/plan/loss.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// For a kubelet to register its Node again.
constexpr std::chrono::seconds kTimeForNodeToReturn(60);

// A Node can be deleted under a machine that runs on. Kubernetes then deletes its pods in time.
bool IsNodeMissing(const Observed& observed, const Claim& claim, const Pod* pod) {
  return !claim.local_node.empty() && !observed.nodes.contains(claim.local_node) &&
         (pod == nullptr || pod->node.empty());
}

bool IsNodeGone(const Observed& observed, const std::string& member) {
  const Claim& claim = observed.claims.at(member);
  const Time* since = Find(observed.state->missing_nodes, claim.local_node);
  return since != nullptr && observed.now - *since >= kTimeForNodeToReturn &&
         IsNodeMissing(observed, claim, Find(observed.pods, member));
}

// A member that does not return from a restart is not replaced while the spec may be at fault,
// because a replacement would fare no better. Once that is corrected, it gets its full time again.
bool IsTryingNewSettings(const Observed& observed, const Seat& seat) {
  const std::optional<Operation>& operation = observed.state->operation;
  if (!operation || operation->restarts != seat.id || IsNodeDown(observed, seat.name)) return false;
  const Pod* own = Find(observed.pods, seat.name);
  if (own == nullptr || own->terminating) return true;
  return observed.now - own->created_at < observed.cluster.spec.unreachable_for ||
         std::ranges::any_of(
             observed.pods,
             [](const auto& pod) { return pod.second.outdated && !pod.second.terminating; });
}

std::optional<Loss> SilenceLoss(const Observed& observed, const Seat& seat) {
  const std::chrono::seconds limit = observed.cluster.spec.unreachable_for;
  if (ProgressOf(observed, seat.id).silent_for < limit) return std::nullopt;
  if (const Report* report = ReportFrom(observed, seat.id)) {
    if (!report->stalled()) return std::nullopt;
    return Loss{
        seat.id,
        fmt::format("the disk of {} is stalled, and the leader has not heard from it for {}",
                    NameOf(seat), FormatDuration(limit))};
  }
  if (IsTryingNewSettings(observed, seat)) return std::nullopt;
  std::string reason = fmt::format("{} unreachable for {}", NameOf(seat), FormatDuration(limit));
  if (IsNodeDown(observed, seat.name)) {
    reason += fmt::format("; node {} is NotReady", NodeOf(observed, seat.name));
  }
  return Loss{seat.id, reason};
}

}  // namespace

std::optional<Step> NoteMissingNodes(const Observed& observed) {
  const ByName<Time>& known = observed.state->missing_nodes;
  ByName<Time> missing;
  const auto note = [&](const ByName<Claim>& claims, const ByName<Pod>& pods) {
    for (const auto& [name, claim] : claims) {
      if (!IsNodeMissing(observed, claim, Find(pods, name))) continue;
      const Time* since = Find(known, claim.local_node);
      missing[claim.local_node] = since != nullptr ? *since : observed.now;
    }
  };
  note(observed.claims, observed.pods);
  if (observed.state->recovery) note(observed.aside.claims, observed.aside.pods);
  if (missing == known) return std::nullopt;
  State state = *observed.state;
  state.missing_nodes = missing;
  return SaveState{.state = state, .irrevocable = true};
}

std::optional<Loss> DiskLoss(const Observed& observed, const Seat& seat) {
  const Report* report = ReportFrom(observed, seat.id);
  if (report == nullptr) return std::nullopt;
  const auto lost = [&](const std::string& how) {
    return Loss{seat.id, fmt::format("the disk of {} {}", seat.name, how), /*in_place=*/true};
  };
  if (report->state == MemberState::kDamaged) return lost("is damaged: " + report->reason);
  if (report->state == MemberState::kDiverged) {
    return Loss{seat.id, *DiskProblem(seat.name, *report), /*in_place=*/true};
  }
  if (report->incarnation == seat.incarnation) return std::nullopt;
  return lost(report->state == MemberState::kBlank ? "came back blank" : "holds other data");
}

std::optional<Loss> StorageLoss(const Observed& observed, const Member& member) {
  const auto lost = [&](const std::string& how, bool in_place) {
    return Loss{member.id, fmt::format("the volume of {} {}", member.name, how), in_place};
  };
  const Claim* claim = Find(observed.claims, member.name);
  if (claim == nullptr || claim->terminating) return lost("lost its claim", true);
  if (claim->volume_gone) return lost("is gone", true);
  if (claim->local_node.empty()) return std::nullopt;

  const Node* node = Find(observed.nodes, claim->local_node);
  const bool written_off =
      node != nullptr ? node->out_of_service : IsNodeGone(observed, member.name);
  if (!written_off) return std::nullopt;
  return lost(fmt::format("is on node {}, which {}", claim->local_node,
                          node == nullptr ? "was deleted" : "is out of service"),
              false);
}

std::optional<Loss> LossOf(const Observed& observed, const Seat& seat) {
  if (std::optional<Loss> loss = DiskLoss(observed, seat)) return loss;
  if (IsCorrupt(observed, seat.id)) {
    return Loss{seat.id, fmt::format("{} holds other data than the majority", NameOf(seat)),
                /*in_place=*/OthersHoldAQuorum(observed, seat.id)};
  }
  if (ProgressOf(observed, seat.id).active) return std::nullopt;
  if (const Member* member = FindMember(*observed.state, seat.id)) {
    if (std::optional<Loss> loss = StorageLoss(observed, *member)) return loss;
  }
  return SilenceLoss(observed, seat);
}

std::optional<Loss> NextToReplace(const Observed& observed, MemberId except) {
  if (!observed.cluster.spec.replace_members || IsCorruptionUnresolved(observed))
    return std::nullopt;
  const auto urgency = [&](const Loss& loss) {
    return std::pair(loss.in_place, !ProgressOf(observed, loss.member).active);
  };
  std::optional<Loss> next;
  for (const Seat& voter : Voters(Current(observed))) {
    if (voter.id == except) continue;
    std::optional<Loss> loss = LossOf(observed, voter);
    if (loss && (!next || urgency(*loss) > urgency(*next))) next = std::move(loss);
  }
  return next;
}

std::optional<std::string> CannotJoin(const Observed& observed, const Member& newcomer) {
  const bool awaits_claim =
      newcomer.standing == Standing::kPlanned && !observed.claims.contains(newcomer.name);
  if (awaits_claim) return std::nullopt;
  if (const std::optional<Loss> loss = StorageLoss(observed, newcomer)) return loss->reason;

  const Claim& claim = observed.claims.at(newcomer.name);
  if (claim.outdated && !claim.bound) {
    return fmt::format("the claim of {} was made for another size or class", newcomer.name);
  }

  // A pod that cannot be scheduled or pulled is left alone: its successor would fare no better.
  const Report* report = ReportFrom(observed, newcomer.id);
  const bool unusable = report != nullptr ? !AwaitsAdmission(observed, newcomer)
                                          : IsNodeDown(observed, newcomer.name);
  if (unusable && IsStalled(observed)) return Ailment(observed, newcomer.name);
  return std::nullopt;
}

}  // namespace quorate::plan
