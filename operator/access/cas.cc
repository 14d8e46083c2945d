#include "operator/access/cas.h"

#include "member/common/base/random.h"
#include "operator/access/remembered.h"
#include "operator/model/names.h"

namespace quorate::access {
namespace {

using model::TrustRoot;

// Clients that never reload their ca.crt have a third of it to be restarted in.
constexpr std::chrono::years kReplacedBeforeItsEnd{1};

std::string PrefixOf(TrustRoot trust_root) {
  return trust_root == TrustRoot::kServerCertificate ? "server." : "";
}

model::Time EndOf(const Credential& credential) {
  const absl::StatusOr<pki::CertificateInfo> info = InfoOf(credential.pair.certificate);
  return info.ok() ? info->not_after : model::Time::max();
}

bool IsPastItsMiddle(const Credential& credential, model::Time now) {
  const absl::StatusOr<pki::CertificateInfo> info = InfoOf(credential.pair.certificate);
  return info.ok() && now - info->not_before - pki::kBackdate > info->not_after - now;
}

}  // namespace

Cas::Cas(model::Cluster cluster, model::Time now, const model::ByName<SecretData>& existing,
         const GivenSecrets& given)
    : cluster_(std::move(cluster)), now_(now) {
  for (const TrustRoot trust_root :
       {TrustRoot::kPeerCa, TrustRoot::kClientCa, TrustRoot::kServerCertificate}) {
    const SecretData* data = model::Find(existing, SecretOf(trust_root));
    lineages_[trust_root] =
        data != nullptr ? Lineage::Read(*data, PrefixOf(trust_root)) : Lineage();
  }
  const model::Spec& spec = cluster_.spec;
  if (!spec.ca_secret.empty()) {
    chosen_[TrustRoot::kClientCa] = GivenCa(given, spec.ca_secret, now);
  }
  chosen_[TrustRoot::kServerCertificate] =
      spec.server_secret.empty() ? Credential() : GivenServer(given, spec.server_secret, now);
}

std::vector<TrustRoot> Cas::TrustRoots() const {
  if (!cluster_.spec.tls) return {TrustRoot::kPeerCa};
  return {TrustRoot::kPeerCa, TrustRoot::kClientCa, TrustRoot::kServerCertificate};
}

std::string Cas::SecretOf(TrustRoot trust_root) const {
  return trust_root == TrustRoot::kPeerCa ? PeerCaName(cluster_) : ClientCaName(cluster_);
}

bool Cas::IsUsable(const std::string& secret) const {
  const bool for_peers = secret == PeerCaName(cluster_);
  const pki::KeyPair& pair = Of(for_peers ? TrustRoot::kPeerCa : TrustRoot::kClientCa).current.pair;
  return Remembered({pair.certificate, pair.key}, [&] { return pki::CheckKeyPair(pair).ok(); });
}

std::string Cas::RootsForClients() const {
  return Of(TrustRoot::kServerCertificate).Roots() + Of(TrustRoot::kClientCa).Roots();
}

bool Cas::IsOursAndYoung(const Credential& ca) const {
  return ca.source.empty() && !ca.roots.empty() && EndOf(ca) - now_ > kReplacedBeforeItsEnd;
}

absl::StatusOr<Credential> Cas::Wanted(TrustRoot trust_root, bool fresh) const {
  if (chosen_.contains(trust_root)) return chosen_.at(trust_root);
  if (!fresh && IsOursAndYoung(Of(trust_root).current)) return Of(trust_root).current;
  // Verifiers look an authority up by its name, so two that are trusted together differ in it.
  const std::string title = pki::FitCommonName(
      fmt::format("{}.{} {:08x}", SecretOf(trust_root), cluster_.ns, SystemRandom().Next() >> 32));
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair pair, pki::NewCa(title, now_, kCaLifetime));
  return Credential{pair, pair.certificate};
}

// While what the owner gives is unusable, the cluster keeps what it has.
bool Cas::IsOutdated(TrustRoot trust_root) const {
  const absl::StatusOr<Credential>* chosen = model::Find(chosen_, trust_root);
  if (chosen == nullptr) return !IsOursAndYoung(Of(trust_root).Newest());
  return chosen->ok() && **chosen != Of(trust_root).Newest();
}

absl::StatusOr<SecretData> Cas::Create(const std::string& secret) const {
  SecretData data;
  for (const TrustRoot trust_root : TrustRoots()) {
    if (SecretOf(trust_root) != secret) continue;
    QUORATE_ASSIGN_OR_RETURN(const Credential first, Wanted(trust_root, /*fresh=*/true));
    Lineage{first}.Write(PrefixOf(trust_root), data);
  }
  return data;
}

absl::Status Cas::Introduce(const model::Rotate& step, Lineage& lineage) const {
  const bool asked = !step.request.empty();
  QUORATE_ASSIGN_OR_RETURN(const Credential wanted, Wanted(step.trust_root, /*fresh=*/asked));
  lineage.Introduce(wanted, step.trust_root != TrustRoot::kServerCertificate);
  if (asked) lineage.request = step.request;
  if (asked || lineage.next) lineage.grace_until.reset();
  const bool is_renewal =
      wanted.source == lineage.current.source && IsPastItsMiddle(lineage.current, now_);
  if (!asked && lineage.next && is_renewal && step.trust_root != TrustRoot::kPeerCa) {
    lineage.grace_until = EndOf(lineage.current);
  }
  return absl::OkStatus();
}

absl::StatusOr<SecretData> Cas::After(const model::Rotate& step) const {
  using enum model::Rotate::Move;
  Lineage lineage = Of(step.trust_root);
  if (step.move == kIntroduce) QUORATE_RETURN_IF_ERROR(Introduce(step, lineage));
  if (step.move == kNotePropagated) lineage.propagated_at = now_;
  if (step.move == kSwitch) lineage.Switch();
  if (step.move == kRetire) lineage.Retire();
  SecretData data;
  lineage.Write(PrefixOf(step.trust_root), data);
  return data;
}

void Cas::Assess(model::Security& security) const {
  for (const TrustRoot trust_root : TrustRoots()) {
    if (!IsUsable(SecretOf(trust_root))) return;
  }
  for (const TrustRoot trust_root : TrustRoots()) {
    const Lineage& lineage = Of(trust_root);
    security.rotations[trust_root] = {.outdated = IsOutdated(trust_root),
                                      .has_next = lineage.next.has_value(),
                                      .has_previous = !lineage.previous_roots.empty(),
                                      .expires = EndOf(lineage.current),
                                      .propagated_at = lineage.propagated_at,
                                      .grace_until = lineage.grace_until,
                                      .request = lineage.request};
    const absl::StatusOr<Credential>* chosen = model::Find(chosen_, trust_root);
    if (chosen == nullptr || chosen->ok()) continue;
    security.problems.push_back({model::kSecretUnusable, std::string(Message(chosen->status()))});
  }
}

}  // namespace quorate::access
