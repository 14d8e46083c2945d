#include "operator/access/given.h"

#include "member/common/base/text_file.h"
#include "member/common/base/utf8.h"
#include "operator/access/remembered.h"
#include "operator/model/names.h"

namespace quorate::access {
namespace {

constexpr size_t kLongestPassword = 72;  // bcrypt reads no further.

absl::StatusOr<SecretData> WithKeys(const GivenSecrets& given, const std::string& name,
                                    const std::vector<std::string>& keys, std::string_view field) {
  const absl::StatusOr<SecretData>* secret = model::Find(given, name);
  if (secret != nullptr && !secret->ok()) return secret->status();
  for (const std::string& key : keys) {
    if (secret != nullptr && (*secret)->contains(key)) continue;
    return absl::NotFoundError(fmt::format(
        "there is no Secret {} with the key {}, which {} names; create it", name, key, field));
  }
  return *secret;
}

template <typename T>
absl::StatusOr<T> Blaming(absl::StatusOr<T> result, const std::string& name,
                          std::string_view field) {
  if (result.ok()) return result;
  return absl::InvalidArgumentError(fmt::format("Secret {}, which {} names, cannot be used: {}",
                                                name, field, Message(result.status())));
}

// Without ca.crt, as from a public issuer, the top of the chain has to do.
absl::StatusOr<Credential> ReadCredential(const SecretData& data) {
  QUORATE_RETURN_IF_ERROR(pki::CheckKeyPair(KeyPairIn(data)));
  QUORATE_ASSIGN_OR_RETURN(const std::string chain, pki::Tidy(data.at(kCertificateKey)));
  const std::string roots = ValueOf(data, kCaKey);
  QUORATE_ASSIGN_OR_RETURN(
      std::string tidy_roots,
      pki::Tidy(roots.empty() ? chain.substr(chain.rfind("-----BEGIN")) : roots));
  return Credential{{chain, data.at(kPrivateKeyKey)}, std::move(tidy_roots)};
}

// Whatever would keep its certificates from working shows now, and not after members have switched.
absl::Status TryAsCa(const Credential& ca, model::Time now) {
  const pki::LeafRequest request{
      .common_name = "trial", .dns_names = {"localhost"}, .lifetime = std::chrono::hours(1)};
  QUORATE_ASSIGN_OR_RETURN(const pki::KeyPair leaf, pki::Issue(ca.pair, request, now));
  return pki::Verify(leaf.certificate + ca.pair.certificate, ca.roots, request.usage, now);
}

absl::Status TryAsServer(const Credential& server, model::Time now) {
  return pki::Verify(server.pair.certificate, server.roots, pki::Usage::kServer, now);
}

template <auto Try>
absl::StatusOr<Credential> CheckedCredential(const SecretData& data, model::Time now) {
  for (const char* key : {kCertificateKey, kPrivateKeyKey, kCaKey}) {
    QUORATE_RETURN_IF_ERROR(CheckPem(key, ValueOf(data, key)));
  }
  QUORATE_ASSIGN_OR_RETURN(const pki::CertificateInfo info, InfoOf(data.at(kCertificateKey)));
  if (now < info.not_before || now >= info.not_after) {
    return absl::InvalidArgumentError(
        fmt::format("its certificate is valid only from {} to {}; renew it",
                    model::WriteTime(info.not_before), model::WriteTime(info.not_after)));
  }
  return Remembered({data.at(kCertificateKey), data.at(kPrivateKeyKey), ValueOf(data, kCaKey)},
                    [&]() -> absl::StatusOr<Credential> {
                      QUORATE_ASSIGN_OR_RETURN(Credential credential, ReadCredential(data));
                      QUORATE_RETURN_IF_ERROR(Try(credential, now));
                      return credential;
                    });
}

template <auto Try>
absl::StatusOr<Credential> GivenCredential(const GivenSecrets& given, const std::string& name,
                                           std::string_view field, model::Time now) {
  QUORATE_ASSIGN_OR_RETURN(const SecretData data,
                           WithKeys(given, name, {kCertificateKey, kPrivateKeyKey}, field));
  QUORATE_ASSIGN_OR_RETURN(Credential credential,
                           Blaming(CheckedCredential<Try>(data, now), name, field));
  credential.source = name;
  return credential;
}

}  // namespace

std::string ValueOf(const SecretData& data, const std::string& key) {
  const std::string* value = model::Find(data, key);
  return value != nullptr ? *value : "";
}

pki::KeyPair KeyPairIn(const SecretData& data) {
  return {ValueOf(data, kCertificateKey), ValueOf(data, kPrivateKeyKey)};
}

std::set<std::string> NamedSecrets(const model::Observed& observed) {
  const model::Spec& spec = observed.cluster.spec;
  std::set<std::string> names = {spec.ca_secret, spec.server_secret};
  if (spec.root_password) names.insert(spec.root_password->name);
  for (const auto& [name, user] : observed.security.users) {
    if (user.password) names.insert(user.password->name);
  }
  names.erase("");
  return names;
}

absl::StatusOr<std::string> CleanPassword(std::string_view text) {
  std::string password(StripBomAndNewlines(text));
  if (password.find('\0') != std::string::npos || !IsUtf8(password)) {
    return absl::InvalidArgumentError("the password is not text; save it as UTF-8");
  }
  if (password.empty() || password.size() > kLongestPassword) {
    // This goes into a status, whose readers may not know even the length.
    return absl::InvalidArgumentError(fmt::format("the password is {}; choose one of 1 to {} bytes",
                                                  password.empty() ? "empty" : "too long",
                                                  kLongestPassword));
  }
  return password;
}

absl::StatusOr<std::string> GivenPassword(const GivenSecrets& given, const model::SecretKey& source,
                                          std::string_view field) {
  QUORATE_ASSIGN_OR_RETURN(const SecretData data,
                           WithKeys(given, source.name, {source.key}, field));
  return Blaming(CleanPassword(data.at(source.key)), source.name, field);
}

absl::StatusOr<Credential> GivenCa(const GivenSecrets& given, const std::string& name,
                                   model::Time now) {
  return GivenCredential<TryAsCa>(given, name, "spec.tls.caSecretName", now);
}

absl::StatusOr<Credential> GivenServer(const GivenSecrets& given, const std::string& name,
                                       model::Time now) {
  return GivenCredential<TryAsServer>(given, name, "spec.tls.serverSecretName", now);
}

absl::StatusOr<pki::CertificateInfo> InfoOf(const std::string& certificate) {
  return Remembered({certificate}, [&] { return pki::Describe(certificate); });
}

}  // namespace quorate::access
