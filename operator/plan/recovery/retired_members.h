// Members that a recovery has left behind, and the seed member that has not replaced them yet.
// Their pods and PVCs are hidden from the rules that run the cluster.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/plan/views.h"

namespace quorate::plan {

// Moves those pods and PVCs to `observed.inactive`. Call it once, before Plan.
void SeparateInactive(Observed& observed);

// The same observation with only the inactive pods and PVCs.
Hypothetical InactiveOnly(const WithState& cluster);

// Retires every member, and ends the running operation.
void RetireMembers(State& state, const Observed& observed);

// Abandons the seed member, if there is one. No client has reached it, so its PVC is deleted.
void DiscardNewCluster(State& state);

// PVCs that appear under this id from now on are retired too.
void RememberFormerId(State& state, ClusterId id);

// Whose data a recovery would start from now.
struct SurvivorChoice {
  const RetiredMember* survivor = nullptr;  // The newest log among those that respond.
  // The members that may have a newer log. Their pods are kept running.
  std::vector<const RetiredMember*> rivals;
  std::vector<const RetiredMember*> awaited;  // The rivals that have not been silent for too long.
};
SurvivorChoice ChooseSurvivor(const WithState& cluster);

// ---- Rules

std::optional<Step> TearDownRetired(const Observed& observed);
std::optional<Step> SkipRetiredNames(const WithState& cluster);
std::optional<Step> MarkRetiredPvcs(const WithState& cluster);
std::optional<Step> FenceRetired(const WithState& cluster);
std::optional<Step> InspectRetired(const WithState& cluster);
std::optional<Step> StopRetiredPods(const WithState& cluster);
std::optional<Step> StartSurvivors(const WithState& cluster);
std::optional<Step> ForgetRetired(const WithLeader& cluster);

}  // namespace quorate::plan
