#include "operator/access/ca_secrets.h"

#include "member/common/base/random.h"
#include "operator/access/memoized.h"
#include "operator/model/names.h"

namespace quorate::access {
namespace {

using model::TrustRoot;

// A CA is rotated this long before it expires. Clients that never reload their ca.crt have a third
// of this time to be restarted.
constexpr std::chrono::years kRotateBeforeExpiry{1};

std::string PrefixOf(TrustRoot trust_root) {
  return trust_root == TrustRoot::kServerCertificate ? "server." : "";
}

model::Time ExpiryOf(const Credential& credential) {
  const absl::StatusOr<pki::CertificateInfo> info = InfoOf(credential.pair.certificate);
  return info.ok() ? info->not_after : model::Time::max();
}

bool IsPastHalfLifetime(const Credential& credential, model::Time now) {
  const absl::StatusOr<pki::CertificateInfo> info = InfoOf(credential.pair.certificate);
  return info.ok() && now - info->not_before - pki::kBackdate > info->not_after - now;
}

}  // namespace

CaSecrets::CaSecrets(model::Cluster cluster, model::Time now,
                     const model::ByName<SecretData>& existing, const SuppliedSecrets& supplied)
    : cluster_(std::move(cluster)), now_(now) {
  for (const TrustRoot trust_root :
       {TrustRoot::kPeerCa, TrustRoot::kClientCa, TrustRoot::kServerCertificate}) {
    const SecretData* data = model::Find(existing, SecretOf(trust_root));
    rotations_[trust_root] =
        data != nullptr ? RotationState::Read(*data, PrefixOf(trust_root)) : RotationState();
  }
  const model::Spec& spec = cluster_.spec;
  if (!spec.ca_secret.empty()) {
    from_spec_[TrustRoot::kClientCa] = SuppliedCa(supplied, spec.ca_secret, now);
  }
  from_spec_[TrustRoot::kServerCertificate] =
      spec.server_secret.empty() ? Credential() : SuppliedServer(supplied, spec.server_secret, now);
}

std::vector<TrustRoot> CaSecrets::TrustRoots() const {
  if (!cluster_.spec.tls) return {TrustRoot::kPeerCa};
  return {TrustRoot::kPeerCa, TrustRoot::kClientCa, TrustRoot::kServerCertificate};
}

std::string CaSecrets::SecretOf(TrustRoot trust_root) const {
  return trust_root == TrustRoot::kPeerCa ? PeerCaName(cluster_) : ClientCaName(cluster_);
}

bool CaSecrets::IsUsable(const std::string& secret) const {
  const bool for_peers = secret == PeerCaName(cluster_);
  const pki::KeyPair& pair = Of(for_peers ? TrustRoot::kPeerCa : TrustRoot::kClientCa).current.pair;
  return Memoized({pair.certificate, pair.key}, [&] { return pki::CheckKeyPair(pair).ok(); });
}

std::string CaSecrets::RootsForClients() const {
  return Of(TrustRoot::kServerCertificate).Roots() + Of(TrustRoot::kClientCa).Roots();
}

bool CaSecrets::IsGeneratedAndNotDue(const Credential& ca) const {
  return ca.source.empty() && !ca.roots.empty() && ExpiryOf(ca) - now_ > kRotateBeforeExpiry;
}

absl::StatusOr<Credential> CaSecrets::Wanted(TrustRoot trust_root, bool fresh) const {
  if (from_spec_.contains(trust_root)) return from_spec_.at(trust_root);
  if (!fresh && IsGeneratedAndNotDue(Of(trust_root).current)) return Of(trust_root).current;
  // Verifiers find a CA by its name, so two CAs that are trusted together need different names.
  const std::string common_name = pki::FitCommonName(
      fmt::format("{}.{} {:08x}", SecretOf(trust_root), cluster_.ns, SystemRandom().Next() >> 32));
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair pair, pki::NewCa(common_name, now_, kCaLifetime));
  return Credential{pair, pair.certificate};
}

// While the user-supplied Secret is unusable, the cluster keeps its current credential.
bool CaSecrets::IsOutdated(TrustRoot trust_root) const {
  const absl::StatusOr<Credential>* chosen = model::Find(from_spec_, trust_root);
  if (chosen == nullptr) return !IsGeneratedAndNotDue(Of(trust_root).Newest());
  return chosen->ok() && **chosen != Of(trust_root).Newest();
}

absl::StatusOr<SecretData> CaSecrets::Create(const std::string& secret) const {
  SecretData data;
  for (const TrustRoot trust_root : TrustRoots()) {
    if (SecretOf(trust_root) != secret) continue;
    QUORATE_ASSIGN_OR_RETURN(const Credential first, Wanted(trust_root, /*fresh=*/true));
    RotationState{first}.Write(PrefixOf(trust_root), data);
  }
  return data;
}

absl::Status CaSecrets::Introduce(const model::Rotate& step, RotationState& rotation) const {
  const bool asked = !step.request.empty();
  QUORATE_ASSIGN_OR_RETURN(const Credential wanted, Wanted(step.trust_root, /*fresh=*/asked));
  rotation.Introduce(wanted, step.trust_root != TrustRoot::kServerCertificate);
  if (asked) rotation.request = step.request;
  if (asked || rotation.next) rotation.grace_until.reset();
  const bool is_renewal =
      wanted.source == rotation.current.source && IsPastHalfLifetime(rotation.current, now_);
  if (!asked && rotation.next && is_renewal && step.trust_root != TrustRoot::kPeerCa) {
    rotation.grace_until = ExpiryOf(rotation.current);
  }
  return absl::OkStatus();
}

absl::StatusOr<SecretData> CaSecrets::After(const model::Rotate& step) const {
  using enum model::Rotate::Move;
  RotationState rotation = Of(step.trust_root);
  if (step.move == kIntroduce) QUORATE_RETURN_IF_ERROR(Introduce(step, rotation));
  if (step.move == kNotePropagated) rotation.propagated_at = now_;
  if (step.move == kSwitch) rotation.Switch();
  if (step.move == kRetire) rotation.Retire();
  SecretData data;
  rotation.Write(PrefixOf(step.trust_root), data);
  return data;
}

void CaSecrets::Assess(model::Security& security) const {
  for (const TrustRoot trust_root : TrustRoots()) {
    if (!IsUsable(SecretOf(trust_root))) return;
  }
  for (const TrustRoot trust_root : TrustRoots()) {
    const RotationState& rotation = Of(trust_root);
    security.rotations[trust_root] = {.outdated = IsOutdated(trust_root),
                                      .has_next = rotation.next.has_value(),
                                      .has_previous = !rotation.previous_roots.empty(),
                                      .expires = ExpiryOf(rotation.current),
                                      .propagated_at = rotation.propagated_at,
                                      .grace_until = rotation.grace_until,
                                      .request = rotation.request};
    const absl::StatusOr<Credential>* chosen = model::Find(from_spec_, trust_root);
    if (chosen == nullptr || chosen->ok()) continue;
    security.problems.push_back({model::kSecretUnusable, std::string(Message(chosen->status()))});
  }
}

}  // namespace quorate::access
