#pragma once

#include <optional>
#include <string>

#include "member/client/connection.h"
#include "operator/model/names.h"
#include "operator/pki/pki.h"
#include "operator/render/objects.h"

namespace quorate::reconcile {

using render::SecretData;

// A password as it was meant: without a byte order mark, or the line end that an editor or `echo`
// leaves. Fails if a member would refuse it.
absl::StatusOr<std::string> CleanPassword(std::string_view text);

// What a cluster's Secrets should hold, given what they hold now. Whatever is still right is kept
// byte for byte. No I/O.
class Secrets {
 public:
  // `chosen_password` is what spec.auth.rootPasswordSecretRef leads to, if it is set.
  Secrets(model::Cluster cluster, const model::State& state, model::ByName<SecretData> existing,
          std::optional<absl::StatusOr<std::string>> chosen_password);

  bool IsCurrent(const std::string& name) const;

  absl::StatusOr<SecretData> NewAuthority(const std::string& name, WallTime now) const;
  absl::StatusOr<SecretData> ForRoot(WallTime now) const;
  absl::StatusOr<SecretData> ForMember(const std::string& member, WallTime now) const;

  // With these, members treat the operator as root, whatever root's password is.
  absl::StatusOr<client::Credentials> ForOperator(WallTime now) const;
  pki::KeyPair PeerAuthority() const;

  // The one in NAME-root; empty if there is none.
  std::string RootPassword() const;
  // It is keyed with the peer authority, so that reading the state is no help in guessing.
  std::string RootFingerprint() const;

 private:
  std::string Value(const std::string& secret, const std::string& key) const;
  pki::KeyPair KeyPairIn(const std::string& secret) const;
  pki::KeyPair ClientAuthority() const;
  // Empty if one is to be generated.
  absl::StatusOr<std::string> WantedPassword() const;
  SecretData ConnectionDetails() const;
  bool HasRootCertificate() const;
  bool IsRootCurrent() const;
  bool IsMemberCurrent(const std::string& name) const;

  model::Cluster cluster_;
  model::Addresses addresses_;
  model::ByName<SecretData> existing_;
  std::optional<absl::StatusOr<std::string>> chosen_password_;
};

}  // namespace quorate::reconcile
