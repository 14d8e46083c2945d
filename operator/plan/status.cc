#include "operator/plan/status.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/model/wording.h"
#include "operator/plan/backups.h"
#include "operator/plan/health.h"
#include "operator/plan/hibernation.h"
#include "operator/plan/intention.h"
#include "operator/plan/kept_pvcs.h"
#include "operator/plan/recovery_status.h"
#include "operator/plan/restarts.h"

namespace quorate::plan {
namespace {

// With fewer zones, one of them always holds a quorum.
constexpr int kZonesThatMatter = 3;

Condition True(const char* type, const char* reason, const std::string& message) {
  return {type, "True", reason, message};
}

Condition False(const char* type, const Wait& why) {
  return {type, "False", why.reason, why.message};
}

bool IsBootstrapped(const Observed& observed) {
  return observed.state && observed.state->bootstrapped;
}

Wait NotBootstrapped() { return {"Creating", "the cluster has not been founded yet"}; }

// A step of ExamineRemovedMembers, or the end of the pod that it started.
bool IsExamination(const Observed& observed, const Step& next) {
  if (const auto* start = std::get_if<StartPod>(&next)) return start->retired;
  if (const auto* deletion = std::get_if<Delete>(&next)) {
    const Pod* pod = Find(observed.pods, deletion->name);
    return deletion->kind == ObjectKind::kPod && pod != nullptr && pod->retired;
  }
  const auto* save = std::get_if<SaveState>(&next);
  return save != nullptr && std::ranges::count_if(save->state.members, &Member::unexamined) <
                                std::ranges::count_if(observed.state->members, &Member::unexamined);
}

// Deleting what a removed member left behind changes nothing for clients.
bool IsHousekeeping(const Observed& observed, const Step& next) {
  if (observed.cluster.deleting || observed.state->operation) return false;
  if (observed.state->recovery || Leader(observed) == nullptr) return false;
  const auto* save = std::get_if<SaveState>(&next);
  const auto* deletion = std::get_if<Delete>(&next);
  const bool tidies =
      (save != nullptr && save->state.members.size() < observed.state->members.size()) ||
      (deletion != nullptr && deletion->kind != ObjectKind::kPod) || IsExamination(observed, next);
  return tidies && !Trouble(observed) && FindLearner(Current(observed)) == nullptr &&
         CountVoters(Current(observed)) == observed.cluster.spec.replicas;
}

// What stands between the cluster and its spec. A failed step comes first, since it is the likely
// cause of whatever Plan is waiting for.
std::optional<Wait> Obstacle(const Observed& observed, const Step& next) {
  if (!observed.failed_steps.empty()) return FirstFailure(observed);
  if (const auto& problems = observed.security.problems; !problems.empty()) {
    return Wait{problems.front().reason, problems.front().message};
  }
  if (const auto* wait = std::get_if<Wait>(&next)) return *wait;
  if (IsAct(next) && !(IsBootstrapped(observed) && IsHousekeeping(observed, next))) {
    return Wait{"Changing", "about to " + Intention(observed, next)};
  }
  if (Leader(observed)->auth != observed.cluster.spec.auth) {
    return Wait{"AuthDiffers", "auth is not as the spec says yet, and the leader lists no users: " +
                                   observed.security.accounts_error};
  }
  return std::nullopt;
}

Condition Ready(const Observed& observed, const std::optional<Wait>& obstacle) {
  if (!obstacle) {
    const int size = observed.cluster.spec.replicas;
    return True("Ready", "Healthy",
                size == 1 ? "the only voter is healthy"
                          : fmt::format("{0} of {0} voters are healthy", size));
  }
  Wait why = *obstacle;
  if (const auto operation = observed.state ? OperationToShow(*observed.state) : std::nullopt) {
    why.message = fmt::format("{} ({}): {}", Name(operation->kind), operation->reason, why.message);
  }
  if (const auto awake = observed.state ? WhyStayAwake(observed) : std::nullopt) {
    why.message = fmt::format("{}; {}", *awake, why.message);
  }
  return False("Ready", why);
}

Condition Available(const Observed& observed) {
  constexpr char kType[] = "Available";
  if (!IsBootstrapped(observed)) return False(kType, NotBootstrapped());
  if (const std::optional<Wait> outage = Outage(observed)) {
    Condition condition = False(kType, *outage);
    if (outage->reason == kLeaderUnreachable) condition.status = "Unknown";
    return condition;
  }
  const auto takes_clients = [&](const ConfigMember& voter) {
    return TakesClients(observed, voter);
  };
  if (std::ranges::none_of(Voters(Current(observed)), takes_clients)) {
    return False(kType, {"PodNotReady", "no voter's pod takes clients yet"});
  }
  return True(kType, "QuorumServes", "a quorum serves clients");
}

Condition MembershipVerified(const Observed& observed) {
  constexpr char kType[] = "MembershipVerified";
  if (!IsBootstrapped(observed)) return False(kType, NotBootstrapped());
  if (const auto disagreement = Disagreement(observed)) {
    return False(kType, {"MembersDisagree", *disagreement});
  }
  if (Leader(observed) == nullptr) {
    return {kType, "Unknown", kNoLeader, "there is no leader to compare the members with"};
  }
  if (const auto evidence = OldData(observed)) return False(kType, {"LeaderBehind", *evidence});
  const std::optional<Operation>& operation = observed.state->operation;
  if (IsIneffective(observed) || (operation && operation->ineffective > 0)) {
    return False(kType, {"ChangeNotApplied",
                         "a change was acknowledged but did not take effect; it is tried again"});
  }
  const Configuration& current = Current(observed);
  std::string message = fmt::format("the configuration at index {} is confirmed by {}",
                                    Raw(current.index), fmt::join(Confirming(observed), ", "));
  if (const auto lagging = Confirming(observed, /*confirming=*/false); !lagging.empty()) {
    message += fmt::format(", and not by {}", fmt::join(lagging, ", "));
  }
  const Change* pending = PendingChange(*observed.state);
  const bool verifying = pending != nullptr && current.receipts.contains(pending->request_id);
  if (verifying || !MajorityConfirms(observed)) return False(kType, {"Verifying", message});
  return True(kType, "Verified", message);
}

// How many voters each node holds, and each zone where zones matter.
ByName<int> VotersByPlace(const Observed& observed, const std::vector<ConfigMember>& voters) {
  ByName<int> places;
  for (const ConfigMember& voter : voters) {
    const auto node = observed.nodes.find(NodeOf(observed, voter.name));
    if (node == observed.nodes.end()) continue;
    ++places["node " + node->first];
    const std::string& zone = node->second.zone;
    if (observed.zones >= kZonesThatMatter && !zone.empty()) ++places["zone " + zone];
  }
  return places;
}

Condition Redundant(const Observed& observed) {
  constexpr char kType[] = "Redundant";
  if (!IsBootstrapped(observed)) return False(kType, NotBootstrapped());
  std::vector<ConfigMember> voters = Voters(BestKnown(observed));
  const int size = std::ssize(voters);
  if (size <= Quorum(size)) {
    return False(kType, {"TooFewVoters",
                         "losing any voter loses quorum; it takes 3 replicas to "
                         "outlast the loss of one"});
  }
  std::erase_if(voters, [&](const ConfigMember& voter) { return !IsHealthy(observed, voter.id); });
  const int spare = std::ssize(voters) - Quorum(size);
  if (spare <= 0) {
    return False(kType,
                 {"VotersDown", fmt::format("with {} of {} voters healthy, none can be spared; "
                                            "the condition Ready says why",
                                            voters.size(), size)});
  }
  for (const auto& [place, count] : VotersByPlace(observed, voters)) {
    if (count <= spare) continue;
    return False(kType,
                 {"VotersTogether",
                  fmt::format("{} holds {} of {} healthy voters, so losing it loses quorum; make "
                              "room elsewhere, and one of them is moved there unless member "
                              "replacement is off",
                              place, count, voters.size())});
  }
  return True(kType, "VotersApart",
              observed.zones >= kZonesThatMatter
                  ? "no single node or zone can take quorum with it"
                  : "no single node can take quorum with it; it takes nodes in 3 zones to outlast "
                    "the loss of a zone");
}

std::string Phase(const Observed& observed, bool ready) {
  if (ready) return "Healthy";
  if (observed.cluster.deleting) return "Deleting";
  if (observed.cluster.spec.hibernated) return observed.pods.empty() ? "Hibernated" : "Changing";
  if (!IsBootstrapped(observed)) return "Creating";
  if (const std::optional<Wait> outage = Outage(observed)) {
    if (outage->reason == kMembersStarting) return "Changing";
    return outage->reason == kQuorumLost ? "QuorumLost" : "Degraded";
  }
  const std::optional<Operation>& operation = observed.state->operation;
  const auto as_planned = [&](const ConfigMember& voter) {
    return IsHealthy(observed, voter.id) || IsAwayBriefly(observed, voter.id);
  };
  const bool alarmed = !Leader(observed)->no_space.empty() || !Leader(observed)->corrupt.empty();
  if (!std::ranges::all_of(Voters(Current(observed)), as_planned) || alarmed ||
      Disagreement(observed)) {
    return "Degraded";
  }
  if (operation && operation->kind == OperationKind::kCreate) return "Creating";
  const bool stuck = !observed.failed_steps.empty() || !observed.security.problems.empty();
  return operation || !stuck ? "Changing" : "Degraded";
}

MemberStatus ShowMember(const Observed& observed, const ConfigMember& entry) {
  MemberStatus member{.name = NameOf(entry),
                      .id = entry.id,
                      .voter = entry.voter,
                      .node = NodeOf(observed, entry.name),
                      .healthy = IsHealthy(observed, entry.id)};
  if (const Report* report = ReportFrom(observed, entry.id)) {
    member.applied_config_index = report->configuration.index;
    member.version = report->version;
    member.problem = DiskProblem(member.name, *report).value_or("");
  }
  return member;
}

int64_t SmallestVolume(const Observed& observed) {
  std::set<int64_t> sizes;
  for (const Member& member : observed.state->members) {
    const Pvc* pvc = Find(observed.pvcs, member.name);
    if (member.phase == MemberPhase::kVoter && pvc != nullptr) sizes.insert(pvc->capacity);
  }
  return sizes.empty() ? 0 : *sizes.begin();
}

void ShowMembership(const Observed& observed, Status& status) {
  const Configuration configuration = BestKnown(observed);
  status.config_index = configuration.index;
  const Report* leader = Leader(observed);
  for (const ConfigMember& entry : configuration.entries) {
    const MemberStatus& member = status.members.emplace_back(ShowMember(observed, entry));
    if (member.voter) ++status.replicas;
    if (member.voter && member.healthy) ++status.ready_replicas;
    if (leader != nullptr && leader->id == entry.id) status.leader = member.name;
  }
  std::ranges::stable_sort(status.members, {}, [&](const MemberStatus& member) {
    return MemberNumber(observed.cluster, member.name);
  });
}

}  // namespace

Status Summarize(const Observed& observed, const Step& next) {
  if (const auto* backups = std::get_if<ServeBackups>(&next))
    return Summarize(observed, WithoutBackups(*backups));
  const std::optional<Wait> obstacle = Obstacle(observed, next);
  Status status{.phase = Phase(observed, !obstacle),
                .waiting_for = obstacle ? obstacle->message : "",
                .conditions = {Ready(observed, obstacle), Available(observed),
                               MembershipVerified(observed), Redundant(observed)}};
  if (!observed.state) return status;
  status.cluster_id = observed.state->cluster_id;
  status.operation = OperationToShow(*observed.state);
  status.history = observed.state->history;
  status.storage_bytes = SmallestVolume(observed);
  ShowMembership(observed, status);
  ShowRecovery(observed, status);
  status.kept_pvcs = KeptPvcs(observed);
  return status;
}

}  // namespace quorate::plan
