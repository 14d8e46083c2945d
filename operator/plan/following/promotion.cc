#include "operator/plan/following/promotion.h"

#include <fmt/format.h>

#include "member/common/base/hash.h"
#include "operator/model/names.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"

namespace quorate::plan {
namespace {

// After this, the request makes way for a forced one.
constexpr std::chrono::minutes kTimeToLiftFence(1);

std::optional<std::string> WhyMembersRefuse(const FollowReport& follow) {
  if (!follow.standby) return "the cluster is not a standby";
  if (follow.copying) return "the standby has not finished copying its source";
  if (follow.promotion.state == Promotion::State::kRequested) {
    return "another promotion is under way";
  }
  return std::nullopt;
}

bool HasOtherPassword(const Accounts& held, const std::string& name) {
  const ActualUser* user = Find(held.users, name);
  return user != nullptr && !user->passwordless && !user->has_password_of_secret &&
         !user->hash_is_unchecked;
}

// After the promotion, the operator makes auth and passwords what the resources say.
std::optional<std::string> WhyClientsWouldBeLockedOut(const WithLeader& cluster) {
  const Security& security = cluster.security();
  if (!security.accounts) return "the standby lists no users: " + security.accounts_error;
  const Accounts& held = *security.accounts;
  if (held.auth != cluster.spec().auth) {
    return fmt::format("the source has auth {0}; set spec.auth.enabled to {1}, and change it later",
                       held.auth ? "on" : "off", held.auth);
  }
  if (!held.auth) return std::nullopt;
  if (HasOtherPassword(held, kRoot)) {
    return fmt::format(
        "root would get the password in Secret {}, which its clients do not have; name its present "
        "password in spec.auth.rootPasswordSecretRef, or give it that one at the source",
        RootSecretName(cluster.resource()));
  }
  for (const auto& [name, secret] : security.user_secrets) {
    if (secret.user == kProxyUser || !HasOtherPassword(held, secret.user)) continue;
    return fmt::format(
        "the user {} would get the password in Secret {}, which its clients do not have; name its "
        "present password in the QuorateUser's spec.passwordSecretRef",
        secret.user, name);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Step> AcceptPromotion(const WithLeader& cluster) {
  const Request* request = NextRequest(cluster);
  if (request == nullptr || request->type != RequestType::kPromote) return std::nullopt;
  if (request->cluster_id != cluster.state().cluster_id)
    return RefuseOtherCluster(cluster, *request);
  const FollowReport& follow = cluster.leader().follow;
  std::optional<std::string> why = WhyMembersRefuse(follow);
  if (!why && !request->force) why = WhyClientsWouldBeLockedOut(cluster);
  if (why) return RefuseRequest(cluster, cluster.state(), *request, *why);
  SaveState save = BeginRequest(cluster, cluster.state(), *request);
  save.state.requests.back().follow_generation = follow.generation;
  return save;
}

std::optional<Step> PromoteOnRequest(const WithLeader& cluster) {
  const RequestRecord* record = RunningRequest(cluster.state(), RequestType::kPromote);
  if (record == nullptr) return std::nullopt;
  const auto end = [&](Outcome outcome, const std::string& message) {
    return EndRequest(cluster, cluster.state(), outcome, message);
  };
  const FollowReport& follow = cluster.leader().follow;
  const uint64_t id = Checksum(record->request.uid) | 1;
  if (follow.promotion.id != id) {
    if (follow.generation > record->follow_generation) {
      return end(Outcome::kFailed, "another promotion has come since, so see status.follow");
    }
    if (const auto why = WhyMembersRefuse(follow)) return end(Outcome::kRefused, *why);
    if (follow.promoting && !record->request.force) {
      return end(Outcome::kRefused, "the fence of the last promotion is not lifted yet");
    }
    return IfDue(cluster, PromoteStandby{cluster.leader_name(), id, record->request.force,
                                         record->follow_generation});
  }
  const std::string& outcome = follow.promotion.outcome;
  if (follow.promotion.state == Promotion::State::kDone) return end(Outcome::kSucceeded, outcome);
  if (follow.promotion.state != Promotion::State::kRefused) return std::nullopt;
  if (!follow.promoting) return end(Outcome::kRefused, outcome);
  if (cluster.now() - record->started_at < kTimeToLiftFence) return std::nullopt;
  return end(Outcome::kFailed, outcome +
                                   "; the source stays fenced until the standby reaches it "
                                   "again. If it is gone, force the promotion");
}

std::optional<Step> AwaitPromotion(const Idle& cluster) {
  if (RunningRequest(cluster.state(), RequestType::kPromote) == nullptr) return std::nullopt;
  return Wait{"Promoting",
              cluster.leader().follow.promoting
                  ? "the source is being fenced"
                  : "the standby checks its copy, and looks for clients at the source"};
}

}  // namespace quorate::plan
