// What follows from an observation, for the rules and the status. All but the first group need a
// state; those that say so also need a leader.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "operator/model/names.h"
#include "operator/model/observed.h"
#include "operator/model/step.h"

namespace quorate::plan {

using namespace model;

inline constexpr int kMostVoters = 7;

constexpr int Quorum(int voters) { return voters / 2 + 1; }

// The first item whose `field` has this value, or null.
template <typename Range, typename Value, typename Field>
auto* FindBy(Range& range, const Value& value, Field field) {
  const auto found = std::ranges::find(range, value, field);
  return found == range.end() ? nullptr : &*found;
}

// It exists, and holds what it should.
bool IsCurrent(const ByName<Object>& objects, const std::string& name);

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
std::vector<Member> Joiners(const State& state);
bool IsJoiner(const State& state, MemberId id);
const Change* PendingChange(const State& state);
// The seats of the members whose vote is verified, oldest first and without incarnations.
std::vector<ConfigMember> RecordedVoters(const State& state);
bool IsFailedSpread(const Operation& operation);

// The operation under way has made no progress for as long as a member may be unreachable.
bool IsStalled(const Observed& observed);

// ---- The members

// What the process in this member's pod said, whatever disk it runs on. Null if it did not answer.
const Report* ReportFrom(const Observed& observed, MemberId id);
// The same, but only if it serves as this member of this cluster. A stalled one does not.
const Report* ServingReport(const Observed& observed, MemberId id);

// It runs, on a disk that is blank or has only been told to join.
bool AwaitsAdmission(const Observed& observed, const Member& joiner);

// The report of a leader that hears from a quorum, or null.
const Report* Leader(const Observed& observed);
// The leader's configuration. It needs a leader.
const Configuration& Current(const Observed& observed);
// It needs a leader.
std::string LeaderName(const Observed& observed);
// The order in which voters are disturbed: unhealthy ones first, then the newest, and the leader
// last. It needs a leader.
std::vector<Member> VotersInTurn(const Observed& observed);
// The voters other than the one that `operation` replaces. It needs a leader.
int StayingVoters(const Observed& observed, const Operation& operation);
// The leader would not refuse to remove this voter. It needs a leader.
bool OthersHoldAQuorum(const Observed& observed, MemberId voter);
// The leader's view of a member, itself included. It needs a leader.
Progress ProgressOf(const Observed& observed, MemberId id);

// It serves, and both the operator and a leader reach it.
bool IsHealthy(const Observed& observed, MemberId id);

// A CORRUPT alarm names it. It needs a leader.
bool IsCorrupt(const Observed& observed, MemberId id);

// A CORRUPT alarm names no member, so any of them may hold the only right data. Until a person has
// decided, no member is copied and the operator chooses none to remove. It needs a leader.
bool IsCorruptionUnresolved(const Observed& observed);

// Its claim has been deleted, and lasts only as long as its present pod.
bool VolumeGoesWithPod(const Observed& observed, const std::string& member);

// Empty if it is unknown.
std::string NodeOf(const Observed& observed, const std::string& member);
bool IsNodeDown(const Observed& observed, const std::string& member);

// It answers, and says that a write to its disk hangs.
bool HasStalledDisk(const Observed& observed, const std::string& member);

// A sentence on a member that has diverged, has a stalled disk, or doubts its own log.
std::optional<std::string> DiskProblem(const std::string& member, const Report& report);

// A sentence on why a member does not serve.
std::string Ailment(const Observed& observed, const std::string& member);

// ---- Agreement

// Names two members that hold different configurations at one index, if there are any.
std::optional<std::string> Disagreement(const Observed& observed);

// Says how the leader is behind what is known to be committed, if it is: it has been deposed, or
// its volume was put back from a snapshot. It needs a leader.
std::optional<std::string> OldData(const Observed& observed);

// The member itself says that it has applied exactly the leader's configuration. The next two need
// a leader as well.
bool Confirms(const Observed& observed, MemberId id);
bool MajorityConfirms(const Observed& observed);
// The names of the members that confirm, or of those that do not, oldest first.
std::vector<std::string> Confirming(const Observed& observed, bool confirming = true);

// The pending change was acknowledged, and yet the leader does not hold it. It needs a leader.
bool IsIneffective(const Observed& observed);

}  // namespace quorate::plan
