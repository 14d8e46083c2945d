#pragma once

#include <optional>
#include <string>

#include "operator/access/supplied_secrets.h"

namespace quorate::access {

// Prefixes the Secret keys of certificates that are still trusted, but are no longer renewed.
inline constexpr char kPrevious[] = "previous.";

// The current credential of a trust root, and the others that are trusted during its rotation. All
// of it is in one Secret, so each rotation step is one write, and any operator replica can take the
// next step.
struct RotationState {
  // If a Secret holds two trust roots, the keys of the second start with `prefix`.
  static RotationState Read(const SecretData& data, const std::string& prefix);
  // The caller must leave keys with an empty value out of the Secret.
  void Write(const std::string& prefix, SecretData& data) const;

  const Credential& Newest() const { return next ? *next : current; }
  // Signers() is the CA bundle that verifies clients, and Roots() the bundle that verifies servers.
  // Signers() leaves out the root above an intermediate CA. Otherwise any other certificate under
  // that root could log in as the user root.
  std::string Signers() const;
  std::string Roots() const;

  // Makes `wanted` the next credential. If it needs no new trust, it becomes current immediately.
  void Introduce(const Credential& wanted, bool is_ca);
  void Switch();
  void Retire();

  Credential current;
  std::optional<Credential> next;
  std::string previous_signers;
  std::string previous_roots;
  // As in model::Rotation.
  std::optional<model::Time> propagated_at;
  std::optional<model::Time> grace_until;
  std::string request;
};

}  // namespace quorate::access
