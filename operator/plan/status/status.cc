#include "operator/plan/status/status.h"

#include <fmt/format.h>

#include <algorithm>

#include "operator/model/names.h"
#include "operator/plan/backups.h"
#include "operator/plan/lifecycle/hibernation.h"
#include "operator/plan/membership/rolling_restart.h"
#include "operator/plan/objects/kept_pvcs.h"
#include "operator/plan/queries/agreement.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/queries/health.h"
#include "operator/plan/status/follow_status.h"
#include "operator/plan/status/purpose.h"
#include "operator/plan/status/recovery_status.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// With fewer zones, one of them always holds a quorum.
constexpr int kZonesThatMatter = 3;

constexpr char kAvailable[] = "Available";
constexpr char kMembershipVerified[] = "MembershipVerified";
constexpr char kRedundant[] = "Redundant";

Condition True(const char* type, const char* reason, const std::string& message) {
  return {type, "True", reason, message};
}

Condition False(const char* type, const Wait& why) {
  return {type, "False", why.reason, why.message};
}

std::optional<WithState> IfBootstrapped(const Observed& observed) {
  const std::optional<WithState> cluster = IfState(observed);
  return cluster && cluster->state().bootstrapped ? cluster : std::nullopt;
}

// A step of ExamineRemovedMembers, or the end of the pod that it started.
bool IsExamination(const WithState& cluster, const Step& next) {
  if (const auto* start = std::get_if<StartPod>(&next)) return start->retired;
  if (const auto* deletion = std::get_if<Delete>(&next)) {
    const Pod* pod = Find(cluster.pods(), deletion->name);
    return deletion->kind == ObjectKind::kPod && pod != nullptr && pod->retired;
  }
  const auto* save = std::get_if<SaveState>(&next);
  return save != nullptr && std::ranges::count_if(save->state.members, &Member::unexamined) <
                                std::ranges::count_if(cluster.state().members, &Member::unexamined);
}

// Deleting what a removed member left behind changes nothing for clients.
bool IsCleanup(const WithLeader& cluster, const Step& next) {
  const auto phase = CheckOperation(cluster);
  const Idle* idle = std::get_if<Idle>(&phase);
  if (idle == nullptr || cluster.resource().deleting) return false;
  if (!cluster.state().bootstrapped || cluster.state().recovery) return false;
  const auto* save = std::get_if<SaveState>(&next);
  const auto* deletion = std::get_if<Delete>(&next);
  const bool cleans_up =
      (save != nullptr && save->state.members.size() < cluster.state().members.size()) ||
      (deletion != nullptr && deletion->kind != ObjectKind::kPod) || IsExamination(cluster, next);
  return cleans_up && !BeginRestarts(*idle) && !DegradedReason(cluster) &&
         FindLearner(cluster.configuration()) == nullptr &&
         CountVoters(cluster.configuration()) == cluster.spec().replicas;
}

// What keeps the cluster from matching its spec. A failed step comes first, since it is the likely
// cause of whatever Plan is waiting for.
std::optional<Wait> Obstacle(const Observed& observed, const Step& next) {
  if (!observed.failed_steps.empty()) return FirstFailure(observed);
  if (const auto& problems = observed.security.problems; !problems.empty()) {
    return Wait{problems.front().reason, problems.front().message};
  }
  if (const auto* wait = std::get_if<Wait>(&next)) return *wait;
  const std::optional<WithLeader> with_leader = IfLeader(observed);
  if (IsAct(next) && !(with_leader && IsCleanup(*with_leader, next))) {
    return Wait{"Changing", "about to " + DescribePurpose(observed, next)};
  }
  if (with_leader && with_leader->leader().auth != observed.cluster.spec.auth) {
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
  const std::optional<WithState> cluster = IfState(observed);
  if (const auto operation = cluster ? OperationToShow(cluster->state()) : std::nullopt) {
    why.message = fmt::format("{} ({}): {}", Name(operation->kind), operation->reason, why.message);
  }
  if (const auto awake = cluster ? WhyStayAwake(*cluster) : std::nullopt) {
    why.message = fmt::format("{}; {}", *awake, why.message);
  }
  return False("Ready", why);
}

Condition Available(const WithoutLeader& cluster) {
  Condition condition = False(kAvailable, WhyNoLeader(cluster));
  if (condition.reason == kLeaderUnreachable) condition.status = "Unknown";
  return condition;
}

Condition Available(const WithLeader& cluster) {
  const auto takes_clients = [&](const ConfigMember& voter) {
    return TakesClients(cluster, voter);
  };
  if (std::ranges::none_of(Voters(cluster.configuration()), takes_clients)) {
    return False(kAvailable, {"PodNotReady", "no voter's pod serves clients yet"});
  }
  if (cluster.observed().clients_misrouted) {
    return False(kAvailable, {"ServiceOutdated", "the Service does not select the voters yet"});
  }
  return True(kAvailable, "QuorumServes", "a quorum serves clients");
}

Condition VerifiedAgainstLeader(const WithLeader& cluster) {
  if (const auto evidence = WhyLeaderIsBehind(cluster))
    return False(kMembershipVerified, {"LeaderBehind", *evidence});
  const std::optional<Operation>& operation = cluster.state().operation;
  if (IsIneffective(cluster) || (operation && operation->ineffective > 0)) {
    return False(kMembershipVerified,
                 {"ChangeNotApplied",
                  "a change was acknowledged but did not take effect; it is tried again"});
  }
  const Configuration& current = cluster.configuration();
  std::string message = fmt::format("the configuration at index {} is confirmed by {}",
                                    Raw(current.index), fmt::join(Confirming(cluster), ", "));
  if (const auto lagging = Confirming(cluster, /*confirming=*/false); !lagging.empty()) {
    message += fmt::format(", and not by {}", fmt::join(lagging, ", "));
  }
  const MembershipChange* pending = PendingChange(cluster.state());
  const bool verifying = pending != nullptr && current.receipts.contains(pending->request_id);
  if (verifying || !MajorityConfirms(cluster))
    return False(kMembershipVerified, {"Verifying", message});
  return True(kMembershipVerified, "Verified", message);
}

Condition MembershipVerified(const WithState& cluster) {
  if (const auto disagreement = Disagreement(cluster)) {
    return False(kMembershipVerified, {"MembersDisagree", *disagreement});
  }
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader) {
    return {kMembershipVerified, "Unknown", kNoLeader,
            "there is no leader to compare the members with"};
  }
  return VerifiedAgainstLeader(*with_leader);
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

Condition Redundant(const WithState& cluster) {
  std::vector<ConfigMember> voters = Voters(BestKnown(cluster));
  const int size = std::ssize(voters);
  if (size <= Quorum(size)) {
    return False(kRedundant, {"TooFewVoters",
                              "losing any voter loses quorum; set spec.replicas to 3 or more to "
                              "survive the loss of one voter"});
  }
  std::erase_if(voters, [&](const ConfigMember& voter) { return !IsHealthy(cluster, voter.id); });
  const int spare = std::ssize(voters) - Quorum(size);
  if (spare <= 0) {
    return False(kRedundant,
                 {"VotersDown", fmt::format("with {} of {} voters healthy, losing one more loses "
                                            "quorum; the condition Ready says why",
                                            voters.size(), size)});
  }
  for (const auto& [place, count] : VotersByPlace(cluster, voters)) {
    if (count <= spare) continue;
    return False(
        kRedundant,
        {"VotersTogether",
         fmt::format(
             "{} holds {} of {} healthy voters, so losing it loses quorum; make room elsewhere, "
             "and the operator moves a voter there, unless member replacement is off",
             place, count, voters.size())});
  }
  return True(kRedundant, "VotersApart",
              cluster.observed().zones >= kZonesThatMatter
                  ? "the cluster survives the loss of any one node or zone"
                  : "the cluster survives the loss of any one node; it needs nodes in 3 zones to "
                    "survive the loss of a zone");
}

std::vector<Condition> Conditions(const Observed& observed, const std::optional<Wait>& obstacle) {
  const std::optional<WithState> cluster = IfBootstrapped(observed);
  if (!cluster) {
    const Wait creating{"Creating", "the cluster has not been bootstrapped yet"};
    return {Ready(observed, obstacle), False(kAvailable, creating),
            False(kMembershipVerified, creating), False(kRedundant, creating)};
  }
  return {Ready(observed, obstacle),
          std::visit([](const auto& view) { return Available(view); }, CheckLeader(*cluster)),
          MembershipVerified(*cluster), Redundant(*cluster)};
}

std::string UnreadyPhase(const WithoutLeader& cluster) {
  const std::string reason = WhyNoLeader(cluster).reason;
  if (reason == kMembersStarting) return "Changing";
  return reason == kQuorumLost ? "QuorumLost" : "Degraded";
}

std::string UnreadyPhase(const WithLeader& cluster) {
  const std::optional<Operation>& operation = cluster.state().operation;
  const auto as_planned = [&](const ConfigMember& voter) {
    return IsHealthy(cluster, voter.id) || IsAwayBriefly(cluster, voter.id);
  };
  const bool alarmed = !cluster.leader().no_space.empty() || !cluster.leader().corrupt.empty();
  if (!std::ranges::all_of(Voters(cluster.configuration()), as_planned) || alarmed ||
      Disagreement(cluster)) {
    return "Degraded";
  }
  if (operation && operation->kind == OperationKind::kCreate) return "Creating";
  const bool stuck =
      !cluster.observed().failed_steps.empty() || !cluster.security().problems.empty();
  return operation || !stuck ? "Changing" : "Degraded";
}

std::string Phase(const Observed& observed, bool ready) {
  if (ready) return "Healthy";
  if (observed.cluster.deleting) return "Deleting";
  if (observed.cluster.spec.hibernated) return observed.pods.empty() ? "Hibernated" : "Changing";
  const std::optional<WithState> cluster = IfBootstrapped(observed);
  if (!cluster) return "Creating";
  return std::visit([](const auto& view) { return UnreadyPhase(view); }, CheckLeader(*cluster));
}

// A pod that cannot run says more than whatever waits for it.
std::string Reason(const Observed& observed, const std::optional<Wait>& obstacle) {
  if (!obstacle) return "";
  for (const auto& [name, pod] : observed.pods) {
    if (!pod.blocker.empty() && !pod.terminating) return pod.blocker;
  }
  return obstacle->reason;
}

void ShowAccess(const WithState& cluster, Status& status) {
  status.endpoint = Addresses(cluster.resource(), cluster.state()).ServiceUrl();
  status.external_endpoint = ExternalUrl(cluster.spec());
  for (const auto& [member, files] : cluster.security().files) {
    if (!cluster.pods().contains(member)) continue;
    status.certificates_expire = std::min(status.certificates_expire, files.expires);
  }
}

MemberStatus ShowMember(const WithState& cluster, const ConfigMember& entry) {
  MemberStatus member{.name = NameOf(entry),
                      .id = entry.id,
                      .voter = entry.voter,
                      .node = NodeOf(cluster, entry.name),
                      .healthy = IsHealthy(cluster, entry.id)};
  if (const Report* report = ReportFrom(cluster, entry.id)) {
    member.applied_config_index = report->configuration.index;
    member.version = report->version;
    member.problem = DiskProblem(member.name, *report).value_or("");
  }
  return member;
}

int64_t SmallestVolume(const WithState& cluster) {
  std::set<int64_t> sizes;
  for (const Member& member : cluster.state().members) {
    const Pvc* pvc = Find(cluster.pvcs(), member.name);
    if (member.phase == MemberPhase::kVoter && pvc != nullptr) sizes.insert(pvc->capacity);
  }
  return sizes.empty() ? 0 : *sizes.begin();
}

void ShowMembership(const WithState& cluster, Status& status) {
  const Configuration configuration = BestKnown(cluster);
  status.config_index = configuration.index;
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  for (const ConfigMember& entry : configuration.entries) {
    const MemberStatus& member = status.members.emplace_back(ShowMember(cluster, entry));
    if (member.voter) ++status.replicas;
    if (member.voter && member.healthy) ++status.ready_replicas;
    if (with_leader && with_leader->leader().id == entry.id) status.leader = member.name;
  }
  std::ranges::stable_sort(status.members, {}, [&](const MemberStatus& member) {
    return MemberNumber(cluster.resource(), member.name);
  });
}

}  // namespace

Status Summarize(const Observed& observed, const Step& next) {
  if (const auto* backups = std::get_if<ServeBackups>(&next))
    return Summarize(observed, WithoutBackups(*backups));
  const std::optional<Wait> obstacle = Obstacle(observed, next);
  Status status{.phase = Phase(observed, !obstacle),
                .reason = Reason(observed, obstacle),
                .waiting_for = obstacle ? obstacle->message : "",
                .conditions = Conditions(observed, obstacle)};
  const std::optional<WithState> cluster = IfState(observed);
  if (!cluster) return status;
  status.cluster_id = cluster->state().cluster_id;
  status.operation = OperationToShow(cluster->state());
  status.history = cluster->state().history;
  status.storage_bytes = SmallestVolume(*cluster);
  ShowAccess(*cluster, status);
  ShowMembership(*cluster, status);
  ShowRecovery(*cluster, status);
  ShowFollowing(*cluster, status);
  status.kept_pvcs = KeptPvcs(*cluster);
  return status;
}

}  // namespace quorate::plan
