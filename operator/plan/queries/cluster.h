// Basic queries about the objects, the state and the members, for the rules and the status.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "operator/model/names.h"
#include "operator/model/observed.h"
#include "operator/model/step.h"
#include "operator/plan/views.h"

namespace quorate::plan {

inline constexpr int kMaxVoters = 7;

constexpr int Quorum(int voters) { return voters / 2 + 1; }

// The first item whose `field` has this value, or null.
template <typename Range, typename Value, typename Field>
auto* FindBy(Range& range, const Value& value, Field field) {
  const auto found = std::ranges::find(range, value, field);
  return found == range.end() ? nullptr : &*found;
}

// The object exists, and its content is up to date.
bool IsCurrent(const ByName<ManagedObject>& objects, const std::string& name);

const ConfigMember* FindConfigMember(const Configuration& configuration, MemberId id);
const ConfigMember* FindLearner(const Configuration& configuration);
std::vector<ConfigMember> Voters(const Configuration& configuration);
int CountVoters(const Configuration& configuration);

// A member that was added through etcd's API has no name until it starts.
std::string NameOf(const ConfigMember& entry);

// False while a step that failed waits for its next try.
bool IsDue(const Observed& observed, const Step& step);
std::optional<Step> IfDue(const Observed& observed, Step step);
// Why `step` failed. It must be in Observed::failed_steps.
Wait FailureOf(const Observed& observed, const Step& step);
// The same for the failed step that comes first in alphabetical order. There must be one.
Wait FirstFailure(const Observed& observed);

// ---- The state

const Member* FindMember(const State& state, MemberId id);
Member* FindMember(State& state, MemberId id);
bool HasMember(const State& state, const std::string& name);
// Members that are wanted and have no vote yet, oldest first.
std::vector<Member> NewMembers(const State& state);
bool IsNewMember(const State& state, MemberId id);
const MembershipChange* PendingChange(const State& state);
// The configuration entries of the verified voters, oldest first and without incarnations.
std::vector<ConfigMember> RecordedVoters(const State& state);
bool IsFailedSpread(const Operation& operation);

// The running operation has made no progress for as long as a member may be unreachable.
bool IsOperationStuck(const WithState& cluster);

// ---- The members

// The report of the process in this member's pod, whatever disk it runs on. Null if it did not
// respond.
const Report* ReportFrom(const WithState& cluster, MemberId id);
// The same, but only if the process serves as this member of this cluster, and is not stalled.
const Report* ServingReport(const WithState& cluster, MemberId id);

// The new member runs, and its disk is blank or has only been told to join.
bool AwaitsAdmission(const WithState& cluster, const Member& new_member);

// The member says that it leads, and that it hears from a quorum.
bool LeadsAQuorum(const Report& report);

// The order in which voters are restarted or moved: unhealthy ones first, then the newest, and the
// leader last.
std::vector<Member> VotersInDisruptionOrder(const WithLeader& cluster);
// The voters other than the one that `operation` replaces.
int StayingVoters(const WithLeader& cluster, const Operation& operation);
// The leader would not refuse to remove this voter.
bool OthersHoldAQuorum(const WithLeader& cluster, MemberId voter);
// The leader's view of a member, itself included.
Progress ProgressOf(const WithLeader& cluster, MemberId id);

// The member serves, and both the operator and a leader reach it.
bool IsHealthy(const WithState& cluster, MemberId id);

// A CORRUPT alarm names the member.
bool IsCorrupt(const WithLeader& cluster, MemberId id);

// A CORRUPT alarm names no member, so any member may hold the only correct data. Until a person has
// decided, no member's data is copied, and the operator chooses no member to remove.
bool IsCorruptionUnresolved(const WithLeader& cluster);

// The member's PVC is terminating, and lasts only as long as the present pod.
bool VolumeGoesWithPod(const Observed& observed, const std::string& member);

// The node of the member's pod or local volume. Empty if it is unknown.
std::string NodeOf(const Observed& observed, const std::string& member);
bool IsNodeDown(const Observed& observed, const std::string& member);

// The member responds, and reports that a write to its disk hangs.
bool HasStalledDisk(const Observed& observed, const std::string& member);

// A sentence about a member that has diverged, has a stalled disk, or may have lost log entries.
std::optional<std::string> DiskProblem(const std::string& member, const Report& report);

// A sentence on why a member does not serve.
std::string UnhealthyReason(const Observed& observed, const std::string& member);

}  // namespace quorate::plan
