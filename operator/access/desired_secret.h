#pragma once

#include <string>
#include <vector>

#include "operator/access/supplied_secrets.h"

namespace quorate::access {

// What a Secret should hold: fixed values, and certificates to issue.
struct DesiredSecret {
  struct Leaf {
    std::string certificate_key;
    std::string private_key_key;
    Credential signer;
    pki::LeafRequest request;
  };

  // False if a value or a certificate is wrong, or if a certificate is due for renewal: two thirds
  // of its lifetime have passed.
  bool IsSatisfiedBy(const SecretData& existing, model::Time now) const;
  // Issues the certificates that are needed. Those in `existing` that are still correct are kept
  // byte for byte.
  absl::StatusOr<SecretData> Fill(const SecretData& existing, model::Time now) const;

  SecretData values;
  std::vector<Leaf> leaves;
};

}  // namespace quorate::access
