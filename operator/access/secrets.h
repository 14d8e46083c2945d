#pragma once

#include <optional>
#include <string>

#include "operator/access/blueprint.h"
#include "operator/access/cas.h"
#include "operator/model/names.h"

namespace quorate::admin::v1 {
class ListAccessResponse;
}  // namespace quorate::admin::v1

namespace quorate::access {

// What a cluster's Secrets should hold, given what they hold now. Whatever is still right is kept
// byte for byte. No I/O.
class Secrets {
 public:
  // Of `observed` it reads the cluster, the state, the time, the declared users and whose each
  // user's Secret is. `existing` are those with the cluster's labels.
  Secrets(const model::Observed& observed, model::ByName<SecretData> existing, GivenSecrets given);

  // Says which Secrets are current, and fills in the rotations, files and problems.
  void Assess(model::Observed& observed) const;
  // The leader's answer, with each password compared to the one in the user's Secret.
  model::Accounts Compare(const admin::v1::ListAccessResponse& held) const;

  // The content for the Secret that `step` names. An authority's is that of a new one. A key with
  // no value is to be removed.
  absl::StatusOr<SecretData> Wanted(const model::Ensure& step) const;
  absl::StatusOr<SecretData> RootWithNewPassword() const;
  const Cas& cas() const { return cas_; }

  // With it, members treat the operator as root, whatever root's password is.
  absl::StatusOr<pki::KeyPair> ForOperator() const;

  // The one in the Secret of root or of a declared user; empty if there is none.
  std::string PasswordOf(const std::string& user) const;
  std::string RootPassword() const { return PasswordOf(model::kRoot); }

 private:
  const SecretData& Existing(const std::string& name) const;
  bool IsCa(const std::string& name) const;
  bool IsCurrent(const std::string& name, const std::string& user = "") const;
  absl::StatusOr<Blueprint> BlueprintOf(const std::string& name, const std::string& user) const;
  absl::StatusOr<Blueprint> ForUser(const model::DeclaredUser& user) const;
  Blueprint ForMember(const std::string& member) const;
  Blueprint::Leaf LeafOf(model::TrustRoot signer, pki::LeafRequest request) const;
  void AddServer(const std::string& service, pki::LeafRequest request, Blueprint& blueprint) const;
  std::vector<std::string> HostsOf(const std::string& service) const;
  std::optional<std::string> HostInGivenCertificate(const std::string& service) const;
  std::optional<absl::StatusOr<std::string>> ChosenPassword(const model::DeclaredUser& user) const;
  absl::StatusOr<std::string> WantedPassword(const model::DeclaredUser& user) const;
  void AssessGiven(model::Security& security) const;

  model::Cluster cluster_;
  model::Addresses addresses_;
  std::string domain_;
  model::Time now_;
  model::ByName<model::DeclaredUser> users_;  // With root.
  model::ByName<model::UserSecret> user_secrets_;
  model::ByName<SecretData> existing_;
  GivenSecrets given_;
  Cas cas_;
};

}  // namespace quorate::access
