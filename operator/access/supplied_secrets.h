// User-supplied Secrets, which hold a password, a CA or a server certificate.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "member/common/base/status.h"
#include "operator/model/observed.h"
#include "operator/pki/pki.h"
#include "operator/render/objects.h"

namespace quorate::access {

using render::SecretData;

// By name. A Secret that does not exist is left out.
using SuppliedSecrets = model::ByName<absl::StatusOr<SecretData>>;

// The keys that cert-manager uses.
inline constexpr char kCertificateKey[] = "tls.crt";
inline constexpr char kPrivateKeyKey[] = "tls.key";
inline constexpr char kCaKey[] = "ca.crt";

// A CA or a server certificate.
struct Credential {
  pki::KeyPair pair;   // The certificate may be followed by its chain.
  std::string roots;   // What a client must trust to verify a server that uses this credential.
  std::string source;  // The user-supplied Secret that it is from. Empty if it was generated.

  bool operator==(const Credential&) const = default;
};

// Empty if the key is absent.
std::string ValueOf(const SecretData& data, const std::string& key);
pki::KeyPair KeyPairIn(const SecretData& data);

// The names of the Secrets that the cluster and its users refer to.
std::set<std::string> ReferencedSecrets(const model::Observed& observed);

// Removes a byte order mark, and the newline that an editor or `echo` adds. Fails if a member would
// refuse the password.
absl::StatusOr<std::string> CleanPassword(std::string_view text);

// These fail with a message that names the Secret and the field that refers to it.
absl::StatusOr<std::string> SuppliedPassword(const SuppliedSecrets& supplied,
                                             const model::SecretKey& source,
                                             std::string_view field);
absl::StatusOr<Credential> SuppliedCa(const SuppliedSecrets& supplied, const std::string& name,
                                      model::Time now);
absl::StatusOr<Credential> SuppliedServer(const SuppliedSecrets& supplied, const std::string& name,
                                          model::Time now);

// pki::Describe, memoized.
absl::StatusOr<pki::CertificateInfo> InfoOf(const std::string& certificate);

// A standby has its source's users. So this is root's password there too, if spec.follow has it.
std::optional<std::string> RootPasswordOfSource(const SuppliedSecrets& supplied,
                                                const model::Spec& spec);

}  // namespace quorate::access
