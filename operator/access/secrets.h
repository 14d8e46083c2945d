#pragma once

#include <optional>
#include <string>

#include "operator/access/ca_secrets.h"
#include "operator/access/desired_secret.h"
#include "operator/model/names.h"

namespace quorate::admin::v1 {
class ListAccessResponse;
}  // namespace quorate::admin::v1

namespace quorate::access {

// Computes what a cluster's Secrets should hold from what they hold now. Whatever is still correct
// is kept byte for byte. No I/O.
class Secrets {
 public:
  // Reads from `observed` the cluster, the state, the time, the declared users, and the user of
  // each user Secret. `existing` are the Secrets with the cluster's labels.
  Secrets(const model::Observed& observed, model::ByName<SecretData> existing,
          SuppliedSecrets supplied);

  // Marks the Secrets that are up to date, and fills in the rotations, files and problems.
  void Assess(model::Observed& observed) const;
  // Converts the leader's list of users and roles, and compares each password hash with the
  // password in the user's Secret.
  model::Accounts Compare(const admin::v1::ListAccessResponse& response) const;

  // The content for the Secret that `step` names. For a CA's Secret, this is a new CA. The caller
  // must remove keys whose value is empty.
  absl::StatusOr<SecretData> Wanted(const model::Ensure& step) const;
  absl::StatusOr<SecretData> RootWithNewPassword() const;
  const CaSecrets& ca_secrets() const { return ca_secrets_; }

  // The operator's client certificate. Members treat its holder as root, whatever root's password
  // is.
  absl::StatusOr<pki::KeyPair> ForOperator() const;

  // The password in the Secret of root or of a declared user. Empty if there is none.
  std::string PasswordOf(const std::string& user) const;
  std::string RootPassword() const { return PasswordOf(model::kRoot); }

 private:
  const SecretData& Existing(const std::string& name) const;
  bool IsCa(const std::string& name) const;
  bool IsCurrent(const std::string& name, const std::string& user = "") const;
  absl::StatusOr<DesiredSecret> Desired(const std::string& name, const std::string& user) const;
  absl::StatusOr<DesiredSecret> ForUser(const model::DeclaredUser& user) const;
  DesiredSecret ForMember(const std::string& member) const;
  DesiredSecret::Leaf LeafOf(model::TrustRoot signer, pki::LeafRequest request) const;
  void AddServer(const std::string& service, pki::LeafRequest request,
                 DesiredSecret& desired) const;
  std::vector<std::string> HostsOf(const std::string& service) const;
  std::optional<std::string> HostInSuppliedCertificate(const std::string& service) const;
  std::optional<absl::StatusOr<std::string>> PasswordFromSpec(
      const model::DeclaredUser& user) const;
  absl::StatusOr<std::string> WantedPassword(const model::DeclaredUser& user) const;
  void AssessSupplied(model::Security& security) const;

  model::Cluster cluster_;
  model::Addresses addresses_;
  std::string domain_;
  model::Time now_;
  bool standby_;
  model::ByName<model::DeclaredUser> users_;  // Includes root.
  model::ByName<model::UserSecret> user_secrets_;
  model::ByName<SecretData> existing_;
  SuppliedSecrets supplied_;
  CaSecrets ca_secrets_;
};

}  // namespace quorate::access
