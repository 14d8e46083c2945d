#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/access/lineage.h"

namespace quorate::access {

inline constexpr std::chrono::years kCaLifetime{10};

// The Secrets NAME-ca and NAME-peer-ca: what they say that others must trust and be signed by, and
// what they should hold next. No I/O.
class Cas {
 public:
  Cas(model::Cluster cluster, model::Time now, const model::ByName<SecretData>& existing,
      const GivenSecrets& given);

  // The name of the Secret that holds it.
  std::string SecretOf(model::TrustRoot trust_root) const;
  // Whether the Secret with this name can sign.
  bool IsUsable(const std::string& secret) const;

  // A Secret's first content, and its content after a move. Keys with no value are to be removed.
  absl::StatusOr<SecretData> Create(const std::string& secret) const;
  absl::StatusOr<SecretData> After(const model::Rotate& step) const;

  const Lineage& Of(model::TrustRoot trust_root) const { return lineages_.at(trust_root); }
  // What clients get as ca.crt.
  std::string RootsForClients() const;

  // Fills in the rotations, and the problems with what the owner gives.
  void Assess(model::Security& security) const;

 private:
  std::vector<model::TrustRoot> TrustRoots() const;
  absl::StatusOr<Credential> Wanted(model::TrustRoot trust_root, bool fresh) const;
  bool IsOutdated(model::TrustRoot trust_root) const;
  bool IsOursAndYoung(const Credential& ca) const;
  absl::Status Introduce(const model::Rotate& step, Lineage& lineage) const;

  model::Cluster cluster_;
  model::Time now_;
  std::map<model::TrustRoot, Lineage> lineages_;
  std::map<model::TrustRoot, absl::StatusOr<Credential>> chosen_;  // By the spec.
};

}  // namespace quorate::access
