#include "operator/plan/membership/replace_lost_member.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// For a kubelet to register its Node again.
constexpr std::chrono::seconds kTimeForNodeToReturn(60);

// A Node can be deleted while its machine keeps running. Kubernetes then deletes its pods in time.
bool IsNodeMissing(const Observed& observed, const Pvc& pvc, const Pod* pod) {
  return !pvc.local_node.empty() && !observed.nodes.contains(pvc.local_node) &&
         (pod == nullptr || pod->node.empty());
}

bool IsNodeGone(const WithState& cluster, const std::string& member) {
  const Pvc& pvc = cluster.pvcs().at(member);
  const Time* since = Find(cluster.state().missing_nodes, pvc.local_node);
  return since != nullptr && cluster.now() - *since >= kTimeForNodeToReturn &&
         IsNodeMissing(cluster, pvc, Find(cluster.pods(), member));
}

// A member that does not return from a restart is not replaced while the spec may be at fault,
// because a replacement would fail too. Once the spec is corrected, the time limit starts again.
bool IsTryingNewSettings(const WithState& cluster, const ConfigMember& entry) {
  const std::optional<Operation>& operation = cluster.state().operation;
  if (!operation || operation->restarts != entry.id || IsNodeDown(cluster, entry.name)) {
    return false;
  }
  const Pod* own = Find(cluster.pods(), entry.name);
  if (own == nullptr || own->terminating) return true;
  return cluster.now() - own->created_at < cluster.spec().unreachable_for ||
         std::ranges::any_of(
             cluster.pods(),
             [](const auto& pod) { return pod.second.outdated && !pod.second.terminating; });
}

std::optional<Loss> SilenceLoss(const WithLeader& cluster, const ConfigMember& entry) {
  const std::chrono::seconds limit = cluster.spec().unreachable_for;
  if (ProgressOf(cluster, entry.id).silent_for < limit) return std::nullopt;
  if (const Report* report = ReportFrom(cluster, entry.id)) {
    if (!report->stalled()) return std::nullopt;
    return Loss{
        entry.id,
        fmt::format("the disk of {} is stalled, and the leader has not heard from it for {}",
                    NameOf(entry), FormatDuration(limit))};
  }
  if (IsTryingNewSettings(cluster, entry)) return std::nullopt;
  std::string reason = fmt::format("{} unreachable for {}", NameOf(entry), FormatDuration(limit));
  if (IsNodeDown(cluster, entry.name)) {
    reason += fmt::format("; node {} is NotReady", NodeOf(cluster, entry.name));
  }
  return Loss{entry.id, reason};
}

}  // namespace

std::optional<Step> NoteMissingNodes(const WithState& cluster) {
  const ByName<Time>& known = cluster.state().missing_nodes;
  ByName<Time> missing;
  const auto note = [&](const ByName<Pvc>& pvcs, const ByName<Pod>& pods) {
    for (const auto& [name, pvc] : pvcs) {
      if (!IsNodeMissing(cluster, pvc, Find(pods, name))) continue;
      const Time* since = Find(known, pvc.local_node);
      missing[pvc.local_node] = since != nullptr ? *since : cluster.now();
    }
  };
  note(cluster.pvcs(), cluster.pods());
  if (cluster.state().recovery) note(cluster.inactive().pvcs, cluster.inactive().pods);
  if (missing == known) return std::nullopt;
  State state = cluster.state();
  state.missing_nodes = missing;
  return SaveState{.state = state, .needs_live_read = true};
}

std::optional<Loss> DiskLoss(const WithState& cluster, const ConfigMember& entry) {
  const Report* report = ReportFrom(cluster, entry.id);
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

std::optional<Loss> StorageLoss(const WithState& cluster, const Member& member) {
  const auto lost = [&](const std::string& how, bool in_place) {
    return Loss{member.id, fmt::format("the volume of {} {}", member.name, how), in_place};
  };
  const Pvc* pvc = Find(cluster.pvcs(), member.name);
  if (pvc == nullptr || pvc->terminating) return lost("has lost its PVC", true);
  if (pvc->volume_gone) return lost("is gone", true);
  if (pvc->local_node.empty()) return std::nullopt;

  const Node* node = Find(cluster.nodes(), pvc->local_node);
  const bool written_off =
      node != nullptr ? node->out_of_service : IsNodeGone(cluster, member.name);
  if (!written_off) return std::nullopt;
  return lost(fmt::format("is on node {}, which {}", pvc->local_node,
                          node == nullptr ? "was deleted" : "is out of service"),
              false);
}

std::optional<Loss> LossOf(const WithLeader& cluster, const ConfigMember& entry) {
  if (std::optional<Loss> loss = DiskLoss(cluster, entry)) return loss;
  if (IsCorrupt(cluster, entry.id)) {
    return Loss{entry.id, fmt::format("{} holds other data than the majority", NameOf(entry)),
                /*in_place=*/OthersHoldAQuorum(cluster, entry.id)};
  }
  if (ProgressOf(cluster, entry.id).active) return std::nullopt;
  if (const Member* member = FindMember(cluster.state(), entry.id)) {
    if (std::optional<Loss> loss = StorageLoss(cluster, *member)) return loss;
  }
  return SilenceLoss(cluster, entry);
}

std::optional<Loss> NextToReplace(const WithLeader& cluster, MemberId except) {
  if (!cluster.spec().replace_members || IsCorruptionUnresolved(cluster)) return std::nullopt;
  const auto urgency = [&](const Loss& loss) {
    return std::pair(loss.in_place, !ProgressOf(cluster, loss.member).active);
  };
  std::optional<Loss> next;
  for (const ConfigMember& voter : Voters(cluster.configuration())) {
    if (voter.id == except) continue;
    std::optional<Loss> loss = LossOf(cluster, voter);
    if (loss && (!next || urgency(*loss) > urgency(*next))) next = std::move(loss);
  }
  return next;
}

std::optional<std::string> CannotJoin(const WithState& cluster, const Member& new_member) {
  const bool awaits_pvc =
      new_member.phase == MemberPhase::kPlanned && !cluster.pvcs().contains(new_member.name);
  if (awaits_pvc) return std::nullopt;
  if (const std::optional<Loss> loss = StorageLoss(cluster, new_member)) return loss->reason;

  const Pvc& pvc = cluster.pvcs().at(new_member.name);
  if (pvc.outdated && !pvc.bound) {
    return fmt::format("the PVC of {} was created for another size or class", new_member.name);
  }

  // A pod that cannot be scheduled or pulled is left alone: a new member would fail the same way.
  const Report* report = ReportFrom(cluster, new_member.id);
  const bool unusable = report != nullptr ? !AwaitsAdmission(cluster, new_member)
                                          : IsNodeDown(cluster, new_member.name);
  if (unusable && IsOperationStuck(cluster)) return UnhealthyReason(cluster, new_member.name);
  return std::nullopt;
}

std::optional<Step> BeginReplacement(const Idle& cluster) {
  const std::optional<Loss> loss = NextToReplace(cluster);
  if (!loss) return std::nullopt;
  return BeginOperation(
      cluster,
      {.kind = OperationKind::kReplaceMember, .reason = loss->reason, .replaces = loss->member});
}

}  // namespace quorate::plan
