#include "operator/plan/certificates.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/accounts.h"
#include "operator/plan/requests.h"

namespace quorate::plan {
namespace {

const TakenRequest* RequestedRotation(const Observed& observed) {
  return Running(*observed.state, RequestType::kRotateCa);
}

// The pod of a member that is out may linger on a dead node, and one that has no node yet will
// start with what its Secret holds then.
std::vector<std::string> UsersOfFiles(const Observed& observed) {
  std::vector<std::string> names;
  for (const Member& member : Everyone(*observed.state)) {
    const Pod* pod =
        member.phase != MemberPhase::kRemoved ? Find(observed.pods, member.name) : nullptr;
    const Pod* aside = Find(observed.aside.pods, member.name);
    if (aside != nullptr && !aside->terminating) pod = aside;
    if (pod == nullptr || pod->node.empty() || pod->finished) continue;
    if (observed.security.files.contains(member.name)) names.push_back(member.name);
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
  if (report == nullptr) return Ailment(observed, member);
  if (report->tls_files.empty()) {
    return member + " does not say which certificates it has loaded; set a newer spec.image";
  }
  return member + " has not loaded its new certificates yet; if this lasts, see its log";
}

// The first Secret or member that does not yet hold what the authorities' Secrets say.
std::optional<std::string> Straggler(const Observed& observed) {
  for (const auto& [name, secret] : observed.secrets) {
    if (!secret.current && !secret.terminating) return fmt::format("Secret {} is outdated", name);
  }
  for (const auto& [name, user] : observed.security.users) {
    const UserSecret* secret = SecretOf(observed, user);
    if (secret != nullptr && !secret->current) {
      return fmt::format("Secret {} is outdated", user.secret);
    }
  }
  for (const std::string& member : UsersOfFiles(observed)) {
    if (!HasLoadedFiles(observed, member)) return WhyNotLoaded(observed, member);
  }
  return std::nullopt;
}

bool IsUnderWay(const Rotation& rotation) { return rotation.has_next || rotation.has_previous; }

bool IsUnhurried(const Observed& observed, const Rotation& rotation) {
  return rotation.unhurried_until && RequestedRotation(observed) == nullptr;
}

// What clients have loaded cannot be seen, so they are given time. It needs Rotation::spread_at.
Time EndOfGrace(const Observed& observed, const Rotation& rotation) {
  const Time spread_at = *rotation.spread_at;
  const Time end = IsUnhurried(observed, rotation)
                       ? *rotation.unhurried_until
                       : spread_at + observed.cluster.spec.rotation_grace;
  if (!rotation.has_next) return end;
  // The rest is for clients to take up their new certificates before the old ones expire.
  return std::min(end, spread_at + (rotation.expires - spread_at) / 3);
}

std::optional<Rotate> NextMove(const Observed& observed, TrustRoot trust_root,
                               const Rotation& rotation) {
  using enum Rotate::Move;
  const TakenRequest* asked = RequestedRotation(observed);
  if (asked != nullptr && trust_root != TrustRoot::kServerCertificate &&
      asked->request.uid != rotation.request) {
    return Rotate{trust_root, kIntroduce, asked->request.uid};
  }
  if (rotation.outdated) return Rotate{trust_root, kIntroduce};
  // Nobody trusts what has expired, so there is nothing left to wait for.
  if (rotation.has_next && observed.now >= rotation.expires) return Rotate{trust_root, kSwitch};
  if (!IsUnderWay(rotation) || Straggler(observed)) return std::nullopt;
  if (trust_root != TrustRoot::kPeerCa) {
    if (!rotation.spread_at) return Rotate{trust_root, kNoteSpread};
    if (observed.now < EndOfGrace(observed, rotation)) return std::nullopt;
  }
  return Rotate{trust_root, rotation.has_next ? kSwitch : kRetire};
}

std::string AwaitedBy(const Observed& observed, const Rotation& rotation) {
  if (std::optional<std::string> straggler = Straggler(observed)) return *std::move(straggler);
  if (!rotation.spread_at) return "its next step has failed";
  return fmt::format("clients have until {} to {}", WriteTime(EndOfGrace(observed, rotation)),
                     rotation.has_next ? "trust the new one" : "stop using the old one");
}

// Shows a RotateCA's progress in its steps.
std::optional<Step> NoteStage(const Observed& observed, const TakenRequest& asked) {
  bool all_sign = true;
  for (const auto& [trust_root, rotation] : observed.security.rotations) {
    if (trust_root == TrustRoot::kServerCertificate) continue;
    if (rotation.request != asked.request.uid) return std::nullopt;
    if (rotation.has_next) all_sign = false;
  }
  const Event stage = all_sign ? Event{"NewCASigns", "the new CAs sign; the old are trusted too"}
                               : Event{"NewCAIntroduced", "the old CAs sign; new ones are added"};
  if (std::ranges::count(asked.steps, stage.reason, &RequestStep::action) > 0) return std::nullopt;
  return SaveState{*observed.state, stage};
}

std::optional<Step> FinishRotation(const Observed& observed, const TakenRequest& asked) {
  for (const auto& [trust_root, rotation] : observed.security.rotations) {
    if (trust_root == TrustRoot::kServerCertificate || rotation.request == asked.request.uid)
      continue;
    return Wait{"RotatingCA", fmt::format("the {} cannot be replaced yet", Name(trust_root))};
  }
  if (const auto straggler = Straggler(observed)) return Wait{"RotatingCA", *straggler};
  const Spec& spec = observed.cluster.spec;
  std::string message = "every member trusts only the new CAs";
  if (spec.tls && !spec.ca_secret.empty()) {
    message = fmt::format(
        "every member trusts only the new peer CA; to replace the client CA, "
        "change Secret {}",
        spec.ca_secret);
  }
  return EndRequest(observed, *observed.state, Outcome::kSucceeded, message);
}

}  // namespace

std::optional<Step> RotateTrustRoots(const Observed& observed) {
  if (observed.security.rotations.empty()) return std::nullopt;
  if (const TakenRequest* asked = RequestedRotation(observed)) {
    if (std::optional<Step> step = NoteStage(observed, *asked)) return step;
  }
  for (const auto& [trust_root, rotation] : observed.security.rotations) {
    const std::optional<Rotate> move = NextMove(observed, trust_root, rotation);
    if (move && IsDue(observed, *move)) return *move;
  }
  return std::nullopt;
}

std::optional<Step> RenewSecrets(const Observed& observed) {
  const Security& security = observed.security;
  if (security.rotations.empty()) return std::nullopt;
  for (const auto& [member, files] : security.files) {
    Ensure step{Part::kMemberSecret, MemberSecretName(member)};
    const Object& secret = observed.secrets.at(step.name);
    if (!secret.current && !secret.terminating && IsDue(observed, step)) return step;
  }
  for (const auto& [name, user] : security.users) {
    const UserSecret* secret = SecretOf(observed, user);
    if (secret == nullptr || secret->current) continue;
    if (Ensure step = EnsureSecretOf(user); IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> RefreshPods(const Observed& observed) {
  for (const std::string& member : UsersOfFiles(observed)) {
    const MemberFiles& files = observed.security.files.at(member);
    if (files.pod_stamp == files.stamp || HasLoadedFiles(observed, member)) continue;
    if (RefreshPod step{member}; IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> AwaitCertificates(const Observed& observed) {
  for (const auto& [trust_root, rotation] : observed.security.rotations) {
    if (!IsUnderWay(rotation) || IsUnhurried(observed, rotation)) continue;
    return Wait{"RotatingCA", fmt::format("the {} is being replaced: {}", Name(trust_root),
                                          AwaitedBy(observed, rotation))};
  }
  if (const TakenRequest* asked = RequestedRotation(observed)) {
    return FinishRotation(observed, *asked);
  }
  for (const std::string& member : UsersOfFiles(observed)) {
    const Report* report = Find(observed.reports, member);
    if (report == nullptr || report->tls_files.empty() || HasLoadedFiles(observed, member))
      continue;
    return Wait{"LoadingCertificates", WhyNotLoaded(observed, member)};
  }
  return std::nullopt;
}

}  // namespace quorate::plan
