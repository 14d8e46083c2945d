#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/access/rotation_state.h"

namespace quorate::access {

inline constexpr std::chrono::years kCaLifetime{10};

// The Secrets NAME-ca and NAME-peer-ca: which CAs are trusted, which CAs sign, and what the Secrets
// should hold next. No I/O.
class CaSecrets {
 public:
  CaSecrets(model::Cluster cluster, model::Time now, const model::ByName<SecretData>& existing,
            const SuppliedSecrets& supplied);

  // The name of the Secret that holds `trust_root`.
  std::string SecretOf(model::TrustRoot trust_root) const;
  // Whether the Secret with this name can sign.
  bool IsUsable(const std::string& secret) const;

  // A Secret's initial content, and its content after a rotation step. The caller must remove keys
  // whose value is empty.
  absl::StatusOr<SecretData> Create(const std::string& secret) const;
  absl::StatusOr<SecretData> After(const model::Rotate& step) const;

  const RotationState& Of(model::TrustRoot trust_root) const { return rotations_.at(trust_root); }
  // What clients get as ca.crt.
  std::string RootsForClients() const;

  // Fills in the rotations, and the problems with user-supplied Secrets.
  void Assess(model::Security& security) const;

 private:
  std::vector<model::TrustRoot> TrustRoots() const;
  absl::StatusOr<Credential> Wanted(model::TrustRoot trust_root, bool fresh) const;
  bool IsOutdated(model::TrustRoot trust_root) const;
  bool IsGeneratedAndNotDue(const Credential& ca) const;
  absl::Status Introduce(const model::Rotate& step, RotationState& rotation) const;

  model::Cluster cluster_;
  model::Time now_;
  std::map<model::TrustRoot, RotationState> rotations_;
  std::map<model::TrustRoot, absl::StatusOr<Credential>> from_spec_;  // What the spec asks for.
};

}  // namespace quorate::access
