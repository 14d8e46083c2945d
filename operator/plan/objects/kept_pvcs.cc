#include "operator/plan/objects/kept_pvcs.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/redundancy.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// The majority may be the side that is wrong. If the alarm names no member, a person chooses one,
// and may be wrong too.
bool IsSuspectedOfCorruption(const Observed& observed, const Pvc& pvc) {
  const bool replaced = observed.state && observed.state->operation &&
                        observed.state->operation->replaces == pvc.member_id;
  return std::ranges::any_of(observed.reports, [&](const auto& entry) {
    const Report& report = entry.second;
    return report.cluster_id == pvc.cluster_id &&
           (report.corrupt.contains(pvc.member_id) || (replaced && report.corrupt.contains({})));
  });
}

std::optional<KeepPvc> LabelFor(const Observed& observed, const std::string& name, const Pvc& pvc) {
  if (pvc.terminating || pvc.kept == kKeptDiverged) return std::nullopt;
  const Report* report = Find(observed.reports, name);
  if (report != nullptr && report->state == MemberState::kDiverged) {
    return KeepPvc{name, kKeptDiverged, *DiskProblem(name, *report)};
  }
  // A leader would resolve the doubt, but once a recovery has begun there will be no leader.
  const bool recovering = observed.state && IsFencedOff(*observed.state);
  if (recovering && report != nullptr && Raw(report->doubt_index) != 0) {
    if (pvc.kept == kKeptInDoubt) return std::nullopt;
    return KeepPvc{name, kKeptInDoubt, *DiskProblem(name, *report)};
  }
  if (!pvc.kept.empty() || !IsSuspectedOfCorruption(observed, pvc)) return std::nullopt;
  return KeepPvc{name, kKeptCorrupt,
                 fmt::format("a CORRUPT alarm says that {} differs from other members", name)};
}

std::vector<KeepPvc> MissingLabels(const Observed& observed) {
  std::vector<KeepPvc> steps;
  for (const ByName<Pvc>* pvcs : {&observed.pvcs, &observed.inactive.pvcs}) {
    for (const auto& [name, pvc] : *pvcs) {
      if (auto step = LabelFor(observed, name, pvc)) steps.push_back(*std::move(step));
    }
  }
  return steps;
}

bool NeedsExamination(const WithState& cluster, const Member& member) {
  return member.phase == MemberPhase::kRemoved && member.unexamined &&
         !StorageLoss(cluster, member) && cluster.pvcs().at(member.name).kept.empty();
}

std::optional<Step> StartExamination(const Observed& observed, const Member& member) {
  if (observed.pods.contains(member.name) || IsNodeDown(observed, member.name)) return std::nullopt;
  const std::string secret = MemberSecretName(member.name);
  if (!observed.secrets.contains(secret)) {
    return IfDue(observed, Ensure{Part::kMemberSecret, secret, member});
  }
  return IfDue(observed, StartPod{.member = member,
                                  .placement = {.pinned = true, .despite_cordon = true},
                                  .retired = true});
}

std::string WhyKept(const std::string& name, const std::string& label) {
  if (label == kKeptDiverged) {
    return name + " has diverged, and holds writes that the cluster lacks";
  }
  if (label == kKeptInDoubt) return name + " may have lost the end of its log before a recovery";
  if (label == kKeptCorrupt) {
    return name + " differed from other members, and may hold the only correct data";
  }
  return fmt::format("it has the label {}", kKeptLabel);
}

}  // namespace

std::optional<Step> KeepPvcs(const Observed& observed) {
  for (const KeepPvc& step : MissingLabels(observed)) {
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

// While a label cannot be written, pods still run, but no member is removed and no PVC is deleted.
std::optional<Step> StopUntilPvcsAreKept(const WithState& cluster) {
  const std::vector<KeepPvc> steps = MissingLabels(cluster);
  if (steps.empty()) return std::nullopt;
  return steps.front();
}

// Once the PVC is retired, no state, not even a rebuilt one, treats it as a member's.
std::optional<Step> RetireKeptPvcs(const WithLeader& cluster) {
  for (const Member& member : cluster.state().members) {
    const Pvc* pvc = Find(cluster.pvcs(), member.name);
    if (member.phase != MemberPhase::kRemoved || pvc == nullptr) continue;
    RetirePvc step{member.name};
    if (!pvc->kept.empty() && !pvc->terminating && IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

// A voter that was removed while unreachable may have diverged unnoticed. So it is started once
// more, fenced, when its volume can be reached again, and its PVC is deleted only after it has
// responded. No other rule waits for that.
std::optional<Step> ExamineRemovedMembers(const Idle& cluster) {
  for (const Member& member : cluster.state().members) {
    if (member.phase != MemberPhase::kRemoved || !member.unexamined) continue;
    if (NeedsExamination(cluster, member) && !cluster.reports().contains(member.name)) {
      if (std::optional<Step> step = StartExamination(cluster, member)) return step;
      continue;
    }
    State state = cluster.state();
    FindMember(state, member.id)->unexamined = false;
    return SaveState{.state = state, .needs_live_read = true};
  }
  return std::nullopt;
}

// The pod is stopped for any operation, which may need its node.
bool IsBeingExamined(const WithState& cluster, const Member& member) {
  const Pod* pod = Find(cluster.pods(), member.name);
  return pod != nullptr && pod->retired && !pod->finished && !pod->outdated &&
         NeedsExamination(cluster, member) && !IsNodeDown(cluster, member.name) &&
         !cluster.state().operation && !cluster.state().recovery;
}

std::optional<std::string> WhyRecoveryNeedsAPerson(const WithState& cluster) {
  std::vector<std::string> causes;
  for (const Member& member : AllMembers(cluster.state())) {
    const Pvc* pvc = Find(cluster.pvcs(), member.name);
    if (pvc == nullptr) pvc = Find(cluster.inactive().pvcs, member.name);
    if (pvc == nullptr || pvc->cluster_id != cluster.state().cluster_id) continue;
    if (member.phase == MemberPhase::kRemoved) continue;
    const Report* report = Find(cluster.reports(), member.name);
    if (pvc->kept == kKeptDiverged || pvc->kept == kKeptInDoubt) {
      causes.push_back(WhyKept(member.name, pvc->kept));
    } else if (report != nullptr &&
               (report->state == MemberState::kDiverged || Raw(report->doubt_index) != 0)) {
      causes.push_back(*DiskProblem(member.name, *report));
    }
  }
  if (causes.empty()) return std::nullopt;
  return fmt::to_string(fmt::join(causes, "; "));
}

std::vector<KeptPvc> KeptPvcs(const WithState& cluster) {
  std::vector<KeptPvc> kept;
  for (const ByName<Pvc>* pvcs : {&cluster.pvcs(), &cluster.inactive().pvcs}) {
    for (const auto& [name, pvc] : *pvcs) {
      if (pvc.kept.empty() || pvc.terminating) continue;
      kept.push_back({name, pvc.kept, WhyKept(name, pvc.kept), ExportCommand(name)});
    }
  }
  for (const Member& member : cluster.state().members) {
    const auto show = [&](const char* reason, const char* why) {
      kept.push_back({member.name, reason, member.name + why, ExportCommand(member.name)});
    };
    if (NeedsExamination(cluster, member)) {
      show(kKeptUnexamined,
           " was removed while it did not respond. Its PVC is deleted once it has run again, "
           "unless it has diverged");
    } else if (IsKeptForRedundancy(cluster, member) &&
               cluster.pvcs().at(member.name).kept.empty()) {
      show(kKeptForRedundancy,
           " was replaced. Its PVC is deleted once the cluster survives as many node and zone "
           "failures as before");
    }
  }
  std::ranges::sort(kept, {}, &KeptPvc::name);
  return kept;
}

}  // namespace quorate::plan
