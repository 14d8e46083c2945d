#pragma once

#include <optional>
#include <string>

#include "operator/access/given.h"

namespace quorate::access {

// In the keys of what is still trusted, and is left to expire.
inline constexpr char kPrevious[] = "previous.";

// The credential that an anchor is now, and those that are trusted beside it while it is replaced.
// It lies in one Secret, so each move is one write, and any operator can make the next.
struct Lineage {
  // In a Secret that holds two, the keys of the second start with `prefix`.
  static Lineage Read(const SecretData& data, const std::string& prefix);
  // A key with no value is to be left out of the Secret.
  void Write(const std::string& prefix, SecretData& data) const;

  const Credential& Newest() const { return next ? *next : current; }
  // The bundles by which clients' certificates, and those of servers, are verified. The first has
  // no root above an authority: whatever else that root vouches for could call itself root.
  std::string Signers() const;
  std::string Roots() const;

  // Makes `wanted` the next. If that needs no new trust, it becomes the current one at once.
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
