// Makes the Kubernetes objects match the state. A failed write is skipped until its retry is due,
// so that one rejected object does not block a repair.
#pragma once

#include <optional>

#include "operator/plan/views.h"

namespace quorate::plan {

std::optional<Step> EnsureCas(const WithState& cluster);
std::optional<Step> StopWithoutCa(const WithState& cluster);
std::optional<Step> EnsureSharedObjects(const WithState& cluster);
std::optional<Step> EnsureDisruptionBudget(const WithState& cluster);
std::optional<Step> AwaitSharedObjects(const WithState& cluster);
std::optional<Step> MarkPods(const WithState& cluster);
std::optional<Step> StopRemovedPods(const WithState& cluster);
std::optional<Step> RunMembers(const WithState& cluster);
std::optional<Step> DeleteUnusedData(const WithLeader& cluster);
std::optional<Step> DeleteRemovedData(const Idle& cluster);
std::optional<Step> ForgetRemovedMembers(const WithLeader& cluster);

}  // namespace quorate::plan
