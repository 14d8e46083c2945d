#include "operator/plan/access/certificates.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/access/accounts.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

const RequestRecord* RequestedRotation(const WithState& cluster) {
  return RunningRequest(cluster.state(), RequestType::kRotateCa);
}

// The members that must load new certificates. The pod of a removed member may linger on a dead
// node, and a pod that has no node yet will start with what its Secret holds by then.
std::vector<std::string> MembersWithCertificates(const WithState& cluster) {
  std::vector<std::string> names;
  for (const Member& member : AllMembers(cluster.state())) {
    const Pod* pod =
        member.phase != MemberPhase::kRemoved ? Find(cluster.pods(), member.name) : nullptr;
    const Pod* inactive = Find(cluster.inactive().pods, member.name);
    if (inactive != nullptr && !inactive->terminating) pod = inactive;
    if (pod == nullptr || pod->node.empty() || pod->finished) continue;
    if (cluster.security().files.contains(member.name)) names.push_back(member.name);
  }
  return names;
}

bool HasLoadedFiles(const Observed& observed, const std::string& member) {
  const Report* report = Find(observed.reports, member);
  if (report == nullptr) return false;
  std::set<std::string> loaded;
  for (const auto& [path, digest] : report->tls_files) loaded.insert(digest);
  return std::ranges::includes(loaded, observed.security.files.at(member).digests);
}

std::string WhyNotLoaded(const Observed& observed, const std::string& member) {
  const Report* report = Find(observed.reports, member);
  if (report == nullptr) return UnhealthyReason(observed, member);
  if (report->tls_files.empty()) {
    return member + " does not say which certificates it has loaded; set a newer spec.image";
  }
  return member + " has not loaded its new certificates yet; if this lasts, see its log";
}

// The first Secret or member that does not yet hold what the CAs' Secrets say.
std::optional<std::string> FirstOutdated(const WithState& cluster) {
  for (const auto& [name, secret] : cluster.secrets()) {
    if (!secret.current && !secret.terminating) return fmt::format("Secret {} is outdated", name);
  }
  for (const auto& [name, user] : cluster.security().users) {
    const UserSecret* secret = SecretOf(cluster, user);
    if (secret != nullptr && !secret->current) {
      return fmt::format("Secret {} is outdated", user.secret);
    }
  }
  for (const std::string& member : MembersWithCertificates(cluster)) {
    if (!HasLoadedFiles(cluster, member)) return WhyNotLoaded(cluster, member);
  }
  return std::nullopt;
}

bool IsInProgress(const Rotation& rotation) { return rotation.has_next || rotation.has_previous; }

bool IsRoutineRenewal(const WithState& cluster, const Rotation& rotation) {
  return rotation.grace_until && RequestedRotation(cluster) == nullptr;
}

// The operator cannot see what clients have loaded, so it gives them time. Rotation::propagated_at
// must be set.
Time EndOfGrace(const WithState& cluster, const Rotation& rotation) {
  const Time propagated_at = *rotation.propagated_at;
  const Time end = IsRoutineRenewal(cluster, rotation)
                       ? *rotation.grace_until
                       : propagated_at + cluster.spec().rotation_grace;
  if (!rotation.has_next) return end;
  // The remaining time is for clients to load their new certificates before the old ones expire.
  return std::min(end, propagated_at + (rotation.expires - propagated_at) / 3);
}

std::optional<Rotate> NextMove(const WithState& cluster, TrustRoot trust_root,
                               const Rotation& rotation) {
  using enum Rotate::Move;
  const RequestRecord* asked = RequestedRotation(cluster);
  if (asked != nullptr && trust_root != TrustRoot::kServerCertificate &&
      asked->request.uid != rotation.request) {
    return Rotate{trust_root, kIntroduce, asked->request.uid};
  }
  if (rotation.outdated) return Rotate{trust_root, kIntroduce};
  // Nobody trusts what has expired, so there is nothing left to wait for.
  if (rotation.has_next && cluster.now() >= rotation.expires) return Rotate{trust_root, kSwitch};
  if (!IsInProgress(rotation) || FirstOutdated(cluster)) return std::nullopt;
  if (trust_root != TrustRoot::kPeerCa) {
    if (!rotation.propagated_at) return Rotate{trust_root, kNotePropagated};
    if (cluster.now() < EndOfGrace(cluster, rotation)) return std::nullopt;
  }
  return Rotate{trust_root, rotation.has_next ? kSwitch : kRetire};
}

std::string AwaitedBy(const WithState& cluster, const Rotation& rotation) {
  if (std::optional<std::string> outdated = FirstOutdated(cluster)) return *std::move(outdated);
  if (!rotation.propagated_at) return "its next step has failed";
  return fmt::format(
      "clients have until {} to {}", WriteTime(EndOfGrace(cluster, rotation)),
      rotation.has_next ? "trust the new certificate" : "stop using the old certificate");
}

// Shows a RotateCA's progress in its steps.
std::optional<Step> NoteStage(const WithState& cluster, const RequestRecord& asked) {
  bool all_sign = true;
  for (const auto& [trust_root, rotation] : cluster.security().rotations) {
    if (trust_root == TrustRoot::kServerCertificate) continue;
    if (rotation.request != asked.request.uid) return std::nullopt;
    if (rotation.has_next) all_sign = false;
  }
  const Event stage =
      all_sign
          ? Event{"NewCASigns", "the new CAs sign; the old CAs are still trusted"}
          : Event{"NewCAIntroduced", "the new CAs are added as trusted; the old CAs still sign"};
  if (std::ranges::count(asked.steps, stage.reason, &RequestStep::action) > 0) return std::nullopt;
  return SaveState{cluster.state(), stage};
}

std::optional<Step> FinishRotation(const WithState& cluster, const RequestRecord& asked) {
  for (const auto& [trust_root, rotation] : cluster.security().rotations) {
    if (trust_root == TrustRoot::kServerCertificate || rotation.request == asked.request.uid) {
      continue;
    }
    return Wait{"RotatingCA", fmt::format("the {} cannot be replaced yet", Name(trust_root))};
  }
  if (const auto outdated = FirstOutdated(cluster)) return Wait{"RotatingCA", *outdated};
  const Spec& spec = cluster.spec();
  std::string message = "every member trusts only the new CAs";
  if (spec.tls && !spec.ca_secret.empty()) {
    message = fmt::format(
        "every member trusts only the new peer CA; to replace the client CA, "
        "change Secret {}",
        spec.ca_secret);
  }
  return EndRequest(cluster, cluster.state(), Outcome::kSucceeded, message);
}

}  // namespace

std::optional<Step> RotateTrustRoots(const WithState& cluster) {
  if (cluster.security().rotations.empty()) return std::nullopt;
  if (const RequestRecord* asked = RequestedRotation(cluster)) {
    if (std::optional<Step> step = NoteStage(cluster, *asked)) return step;
  }
  for (const auto& [trust_root, rotation] : cluster.security().rotations) {
    const std::optional<Rotate> move = NextMove(cluster, trust_root, rotation);
    if (move && IsDue(cluster, *move)) return *move;
  }
  return std::nullopt;
}

std::optional<Step> RenewSecrets(const WithState& cluster) {
  const Security& security = cluster.security();
  if (security.rotations.empty()) return std::nullopt;
  for (const auto& [member, files] : security.files) {
    Ensure step{Part::kMemberSecret, MemberSecretName(member)};
    const ManagedObject& secret = cluster.secrets().at(step.name);
    if (!secret.current && !secret.terminating && IsDue(cluster, step)) return step;
  }
  for (const auto& [name, user] : security.users) {
    const UserSecret* secret = SecretOf(cluster, user);
    if (secret == nullptr || secret->current) continue;
    if (Ensure step = EnsureSecretOf(user); IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> RefreshPods(const WithState& cluster) {
  for (const std::string& member : MembersWithCertificates(cluster)) {
    const MemberFiles& files = cluster.security().files.at(member);
    if (files.pod_stamp == files.stamp || HasLoadedFiles(cluster, member)) continue;
    if (RefreshPod step{member}; IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> AwaitCertificates(const Idle& cluster) {
  for (const auto& [trust_root, rotation] : cluster.security().rotations) {
    if (!IsInProgress(rotation) || IsRoutineRenewal(cluster, rotation)) continue;
    return Wait{"RotatingCA", fmt::format("the {} is being replaced: {}", Name(trust_root),
                                          AwaitedBy(cluster, rotation))};
  }
  if (const RequestRecord* asked = RequestedRotation(cluster)) {
    return FinishRotation(cluster, *asked);
  }
  for (const std::string& member : MembersWithCertificates(cluster)) {
    const Report* report = Find(cluster.reports(), member);
    if (report == nullptr || report->tls_files.empty() || HasLoadedFiles(cluster, member)) continue;
    return Wait{"LoadingCertificates", WhyNotLoaded(cluster, member)};
  }
  return std::nullopt;
}

}  // namespace quorate::plan
