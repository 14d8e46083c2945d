#include "operator/plan/loss.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// For a kubelet to register its Node again.
constexpr std::chrono::seconds kTimeForNodeToReturn(60);

// A Node can be deleted under a machine that runs on. Kubernetes then deletes its pods in time.
bool IsNodeMissing(const Observed& observed, const Pvc& pvc, const Pod* pod) {
  return !pvc.local_node.empty() && !observed.nodes.contains(pvc.local_node) &&
         (pod == nullptr || pod->node.empty());
}

bool IsNodeGone(const Observed& observed, const std::string& member) {
  const Pvc& pvc = observed.pvcs.at(member);
  const Time* since = Find(observed.state->missing_nodes, pvc.local_node);
  return since != nullptr && observed.now - *since >= kTimeForNodeToReturn &&
         IsNodeMissing(observed, pvc, Find(observed.pods, member));
}

// A member that does not return from a restart is not replaced while the spec may be at fault,
// because a replacement would fare no better. Once that is corrected, it gets its full time again.
bool IsTryingNewSettings(const Observed& observed, const ConfigMember& entry) {
  const std::optional<Operation>& operation = observed.state->operation;
  if (!operation || operation->restarts != entry.id || IsNodeDown(observed, entry.name))
    return false;
  const Pod* own = Find(observed.pods, entry.name);
  if (own == nullptr || own->terminating) return true;
  return observed.now - own->created_at < observed.cluster.spec.unreachable_for ||
         std::ranges::any_of(
             observed.pods,
             [](const auto& pod) { return pod.second.outdated && !pod.second.terminating; });
}

std::optional<Loss> SilenceLoss(const Observed& observed, const ConfigMember& entry) {
  const std::chrono::seconds limit = observed.cluster.spec.unreachable_for;
  if (ProgressOf(observed, entry.id).silent_for < limit) return std::nullopt;
  if (const Report* report = ReportFrom(observed, entry.id)) {
    if (!report->stalled()) return std::nullopt;
    return Loss{
        entry.id,
        fmt::format("the disk of {} is stalled, and the leader has not heard from it for {}",
                    NameOf(entry), FormatDuration(limit))};
  }
  if (IsTryingNewSettings(observed, entry)) return std::nullopt;
  std::string reason = fmt::format("{} unreachable for {}", NameOf(entry), FormatDuration(limit));
  if (IsNodeDown(observed, entry.name)) {
    reason += fmt::format("; node {} is NotReady", NodeOf(observed, entry.name));
  }
  return Loss{entry.id, reason};
}

}  // namespace

std::optional<Step> NoteMissingNodes(const Observed& observed) {
  const ByName<Time>& known = observed.state->missing_nodes;
  ByName<Time> missing;
  const auto note = [&](const ByName<Pvc>& pvcs, const ByName<Pod>& pods) {
    for (const auto& [name, pvc] : pvcs) {
      if (!IsNodeMissing(observed, pvc, Find(pods, name))) continue;
      const Time* since = Find(known, pvc.local_node);
      missing[pvc.local_node] = since != nullptr ? *since : observed.now;
    }
  };
  note(observed.pvcs, observed.pods);
  if (observed.state->recovery) note(observed.aside.pvcs, observed.aside.pods);
  if (missing == known) return std::nullopt;
  State state = *observed.state;
  state.missing_nodes = missing;
  return SaveState{.state = state, .irrevocable = true};
}

std::optional<Loss> DiskLoss(const Observed& observed, const ConfigMember& entry) {
  const Report* report = ReportFrom(observed, entry.id);
  if (report == nullptr) return std::nullopt;
  const auto lost = [&](const std::string& how) {
    return Loss{entry.id, fmt::format("the disk of {} {}", entry.name, how), /*in_place=*/true};
  };
  if (report->state == MemberState::kDamaged) return lost("is damaged: " + report->reason);
  if (report->state == MemberState::kDiverged) {
    return Loss{entry.id, *DiskProblem(entry.name, *report), /*in_place=*/true};
  }
  if (report->incarnation == entry.incarnation) return std::nullopt;
  return lost(report->state == MemberState::kBlank ? "came back blank" : "holds other data");
}

std::optional<Loss> StorageLoss(const Observed& observed, const Member& member) {
  const auto lost = [&](const std::string& how, bool in_place) {
    return Loss{member.id, fmt::format("the volume of {} {}", member.name, how), in_place};
  };
  const Pvc* pvc = Find(observed.pvcs, member.name);
  if (pvc == nullptr || pvc->terminating) return lost("lost its claim", true);
  if (pvc->volume_gone) return lost("is gone", true);
  if (pvc->local_node.empty()) return std::nullopt;

  const Node* node = Find(observed.nodes, pvc->local_node);
  const bool written_off =
      node != nullptr ? node->out_of_service : IsNodeGone(observed, member.name);
  if (!written_off) return std::nullopt;
  return lost(fmt::format("is on node {}, which {}", pvc->local_node,
                          node == nullptr ? "was deleted" : "is out of service"),
              false);
}

std::optional<Loss> LossOf(const Observed& observed, const ConfigMember& entry) {
  if (std::optional<Loss> loss = DiskLoss(observed, entry)) return loss;
  if (IsCorrupt(observed, entry.id)) {
    return Loss{entry.id, fmt::format("{} holds other data than the majority", NameOf(entry)),
                /*in_place=*/OthersHoldAQuorum(observed, entry.id)};
  }
  if (ProgressOf(observed, entry.id).active) return std::nullopt;
  if (const Member* member = FindMember(*observed.state, entry.id)) {
    if (std::optional<Loss> loss = StorageLoss(observed, *member)) return loss;
  }
  return SilenceLoss(observed, entry);
}

std::optional<Loss> NextToReplace(const Observed& observed, MemberId except) {
  if (!observed.cluster.spec.replace_members || IsCorruptionUnresolved(observed))
    return std::nullopt;
  const auto urgency = [&](const Loss& loss) {
    return std::pair(loss.in_place, !ProgressOf(observed, loss.member).active);
  };
  std::optional<Loss> next;
  for (const ConfigMember& voter : Voters(Current(observed))) {
    if (voter.id == except) continue;
    std::optional<Loss> loss = LossOf(observed, voter);
    if (loss && (!next || urgency(*loss) > urgency(*next))) next = std::move(loss);
  }
  return next;
}

std::optional<std::string> CannotJoin(const Observed& observed, const Member& joiner) {
  const bool awaits_pvc =
      joiner.phase == MemberPhase::kPlanned && !observed.pvcs.contains(joiner.name);
  if (awaits_pvc) return std::nullopt;
  if (const std::optional<Loss> loss = StorageLoss(observed, joiner)) return loss->reason;

  const Pvc& pvc = observed.pvcs.at(joiner.name);
  if (pvc.outdated && !pvc.bound) {
    return fmt::format("the claim of {} was made for another size or class", joiner.name);
  }

  // A pod that cannot be scheduled or pulled is left alone: its successor would fare no better.
  const Report* report = ReportFrom(observed, joiner.id);
  const bool unusable =
      report != nullptr ? !AwaitsAdmission(observed, joiner) : IsNodeDown(observed, joiner.name);
  if (unusable && IsStalled(observed)) return Ailment(observed, joiner.name);
  return std::nullopt;
}

}  // namespace quorate::plan
