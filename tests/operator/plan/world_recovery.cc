// The part of World that has to do with recoveries.
#include <gtest/gtest.h>

#include "operator/plan/queries/cluster.h"
#include "tests/operator/plan/world.h"

namespace quorate::plan {

void World::Destroy(const std::string& member) {
  const std::string node = NodeOf(member);
  kube.nodes.at(node).ready = false;
  kube.nodes.at(node).out_of_service = true;
  Tick();
}

std::string World::AskToRecover(RequestType type, RestorePoint point) {
  const std::string name = "op-" + NewUid();
  kube.requests.push_back({name, name, type, state().cluster_id, "", point, kube.now});
  return name;
}

void World::FollowRecovery(const State& next) {
  const NewCluster* new_cluster = kube.state ? NewClusterOf(*kube.state) : nullptr;
  if (new_cluster == nullptr || new_cluster->cluster_id != next.cluster_id) return;
  const Group::Disk* disk = Find(group.disks, new_cluster->seed_member.name);
  if (disk != nullptr) data.SwitchTo(new_cluster->seed_member.name);
}

// What holds of a step that is planned on a fresh observation and taken at once.
void World::CheckRetirement(const Step& step) const {
  if (const auto* start = std::get_if<StartPod>(&step)) {
    const Pvc* pvc = Find(kube.pvcs, start->member.name);
    const bool is_out = start->member.unexamined || (pvc != nullptr && pvc->retired);
    EXPECT_EQ(start->retired, is_out) << start->member.name;
  }
  const auto* deletion = std::get_if<Delete>(&step);
  if (deletion != nullptr && deletion->kind == ObjectKind::kPvc && !kube.cluster.deleting) {
    EXPECT_FALSE(kube.pvcs.at(deletion->name).retired) << deletion->name;
  }
}

absl::Status World::Do(const RestoreSeed& step, const Observation& observation) {
  QUORATE_RETURN_IF_ERROR(Do(SaveState{step.state}, observation));
  // The operator may die between the two calls of this step.
  if (Chance(lag_percent)) return absl::UnavailableError("no answer");
  return data.RestoreSeed(step, IfLeader(observation.observed).has_value());
}

absl::Status World::Do(const ListArchive& step, const Observation&) {
  if (data.bucket_down) return absl::UnavailableError("the store is down");
  std::vector<ClusterId>& ids = archives_[Describe(step.storage)] = {};
  if (!step.storage.prefix.empty()) return absl::OkStatus();
  for (const auto& [id, end] : data.bucket.ends) ids.push_back(id);
  return absl::OkStatus();
}

absl::Status World::Do(const FindPoint& step, const Observation&) {
  const absl::Status found = data.FindPoint(step.archive).status();
  const bool refused = !found.ok() && !absl::IsUnavailable(found);
  point_check_ = {step.request, std::string(Message(found)), refused};
  return refused ? absl::OkStatus() : found;
}

absl::Status World::Do(const SetReadOnly& step, const Observation& observation) {
  // A member drops a call whose deadline has passed.
  constexpr std::chrono::seconds kCallDeadline(5);
  if (std::chrono::abs(kube.now - observation.observed.now) >= kCallDeadline) {
    return absl::DeadlineExceededError("too late");
  }
  return data.SetReadOnly(step);
}

absl::Status World::Do(const StartLeases&, const Observation&) {
  data.leases_held = false;
  return absl::OkStatus();
}

absl::Status World::Do(const PromoteStandby& step, const Observation&) {
  promotions.push_back(step);
  data.follow.promotion = {step.id, Promotion::State::kRequested};
  return absl::OkStatus();
}

absl::Status World::Do(const Fence& step, const Observation&) {
  EXPECT_FALSE(kube.state && HasMember(*kube.state, step.member)) << "fenced " << step.member;
  return data.Fence(step);
}

absl::Status World::Do(const RetirePvc& step, const Observation& observation) {
  const Pvc* pvc = Find(kube.pvcs, step.name);
  if (pvc != nullptr && !pvc->kept.empty() && !kube.cluster.deleting && kube.state &&
      HasMember(*kube.state, step.name)) {
    EXPECT_FALSE(VoterNames().contains(step.name)) << "retired " << step.name;
  } else if (!kube.cluster.deleting) {
    EXPECT_FALSE(kube.state && HasMember(*kube.state, step.name)) << "retired " << step.name;
  }
  return Write(step, observation);
}

}  // namespace quorate::plan
