// What the owner gives in Secrets of their own: passwords, an authority, a server certificate.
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

// By name. One that does not exist is left out.
using GivenSecrets = model::ByName<absl::StatusOr<SecretData>>;

// The keys that cert-manager uses.
inline constexpr char kCertificateKey[] = "tls.crt";
inline constexpr char kPrivateKeyKey[] = "tls.key";
inline constexpr char kCaKey[] = "ca.crt";

// An authority or a server certificate.
struct Credential {
  pki::KeyPair pair;   // The certificate may be followed by its chain.
  std::string roots;   // What a client needs in order to verify a server by it.
  std::string source;  // The owner's Secret that it is from. Empty if the operator made it.

  bool operator==(const Credential&) const = default;
};

// Empty if the key is absent.
std::string ValueOf(const SecretData& data, const std::string& key);
pki::KeyPair KeyPairIn(const SecretData& data);

// The names of the Secrets that the cluster and its users refer to.
std::set<std::string> NamedSecrets(const model::Observed& observed);

// A password as it was meant: without a byte order mark, or the line end that an editor or `echo`
// leaves. Fails if a member would refuse it.
absl::StatusOr<std::string> CleanPassword(std::string_view text);

// These fail with a message that names the Secret and the field that refers to it.
absl::StatusOr<std::string> GivenPassword(const GivenSecrets& given, const model::SecretKey& source,
                                          std::string_view field);
absl::StatusOr<Credential> GivenCa(const GivenSecrets& given, const std::string& name,
                                   model::Time now);
absl::StatusOr<Credential> GivenServer(const GivenSecrets& given, const std::string& name,
                                       model::Time now);

// As pki::Describe, but quick when it is repeated.
absl::StatusOr<pki::CertificateInfo> InfoOf(const std::string& certificate);

}  // namespace quorate::access
