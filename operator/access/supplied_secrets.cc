#include "operator/access/supplied_secrets.h"

#include "member/common/base/text_file.h"
#include "member/common/base/utf8.h"
#include "operator/access/memoized.h"
#include "operator/model/names.h"

namespace quorate::access {
namespace {

constexpr size_t kMaxPasswordBytes = 72;  // bcrypt reads no further.

absl::StatusOr<SecretData> WithKeys(const SuppliedSecrets& supplied, const std::string& name,
                                    const std::vector<std::string>& keys, std::string_view field) {
  const absl::StatusOr<SecretData>* secret = model::Find(supplied, name);
  if (secret != nullptr && !secret->ok()) return secret->status();
  for (const std::string& key : keys) {
    if (secret != nullptr && (*secret)->contains(key)) continue;
    return absl::NotFoundError(fmt::format(
        "there is no Secret {} with the key {}, which {} names; create it", name, key, field));
  }
  return *secret;
}

template <typename T>
absl::StatusOr<T> WithSecretName(absl::StatusOr<T> result, const std::string& name,
                                 std::string_view field) {
  if (result.ok()) return result;
  return absl::InvalidArgumentError(fmt::format("Secret {}, which {} names, cannot be used: {}",
                                                name, field, Message(result.status())));
}

// If there is no ca.crt, as with a public issuer, the last certificate of the chain is the root.
absl::StatusOr<Credential> ReadCredential(const SecretData& data) {
  QUORATE_RETURN_IF_ERROR(pki::CheckKeyPair(KeyPairIn(data)));
  QUORATE_ASSIGN_OR_RETURN(const std::string chain, pki::NormalizePem(data.at(kCertificateKey)));
  const std::string roots = ValueOf(data, kCaKey);
  QUORATE_ASSIGN_OR_RETURN(
      std::string normalized_roots,
      pki::NormalizePem(roots.empty() ? chain.substr(chain.rfind("-----BEGIN")) : roots));
  return Credential{{chain, data.at(kPrivateKeyKey)}, std::move(normalized_roots)};
}

// Issues and verifies a test certificate, so that a bad CA is detected before members switch to it.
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
  return Memoized({data.at(kCertificateKey), data.at(kPrivateKeyKey), ValueOf(data, kCaKey)},
                  [&]() -> absl::StatusOr<Credential> {
                    QUORATE_ASSIGN_OR_RETURN(Credential credential, ReadCredential(data));
                    QUORATE_RETURN_IF_ERROR(Try(credential, now));
                    return credential;
                  });
}

template <auto Try>
absl::StatusOr<Credential> SuppliedCredential(const SuppliedSecrets& supplied,
                                              const std::string& name, std::string_view field,
                                              model::Time now) {
  QUORATE_ASSIGN_OR_RETURN(const SecretData data,
                           WithKeys(supplied, name, {kCertificateKey, kPrivateKeyKey}, field));
  QUORATE_ASSIGN_OR_RETURN(Credential credential,
                           WithSecretName(CheckedCredential<Try>(data, now), name, field));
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

std::set<std::string> ReferencedSecrets(const model::Observed& observed) {
  const model::Spec& spec = observed.cluster.spec;
  std::set<std::string> names = {spec.ca_secret, spec.server_secret};
  if (spec.root_password) names.insert(spec.root_password->name);
  if (spec.follow) names.insert(spec.follow->secret);
  for (const auto& [name, user] : observed.security.users) {
    if (user.password) names.insert(user.password->name);
  }
  names.erase("");
  return names;
}

std::optional<std::string> RootPasswordOfSource(const SuppliedSecrets& supplied,
                                                const model::Spec& spec) {
  const absl::StatusOr<SecretData>* secret =
      spec.follow ? model::Find(supplied, spec.follow->secret) : nullptr;
  if (secret == nullptr || !secret->ok()) return std::nullopt;
  const std::string user(StripBomAndNewlines(ValueOf(**secret, "username")));
  const absl::StatusOr<std::string> password = CleanPassword(ValueOf(**secret, "password"));
  if ((!user.empty() && user != model::kRoot) || !password.ok() || password->empty()) {
    return std::nullopt;
  }
  return *password;
}

absl::StatusOr<std::string> CleanPassword(std::string_view text) {
  std::string password(StripBomAndNewlines(text));
  if (password.find('\0') != std::string::npos || !IsUtf8(password)) {
    return absl::InvalidArgumentError("the password is not text; save it as UTF-8");
  }
  if (password.empty() || password.size() > kMaxPasswordBytes) {
    // This message goes into a status, whose readers must not learn even the password's length.
    return absl::InvalidArgumentError(fmt::format("the password is {}; choose one of 1 to {} bytes",
                                                  password.empty() ? "empty" : "too long",
                                                  kMaxPasswordBytes));
  }
  return password;
}

absl::StatusOr<std::string> SuppliedPassword(const SuppliedSecrets& supplied,
                                             const model::SecretKey& source,
                                             std::string_view field) {
  QUORATE_ASSIGN_OR_RETURN(const SecretData data,
                           WithKeys(supplied, source.name, {source.key}, field));
  return WithSecretName(CleanPassword(data.at(source.key)), source.name, field);
}

absl::StatusOr<Credential> SuppliedCa(const SuppliedSecrets& supplied, const std::string& name,
                                      model::Time now) {
  return SuppliedCredential<TryAsCa>(supplied, name, "spec.tls.caSecretName", now);
}

absl::StatusOr<Credential> SuppliedServer(const SuppliedSecrets& supplied, const std::string& name,
                                          model::Time now) {
  return SuppliedCredential<TryAsServer>(supplied, name, "spec.tls.serverSecretName", now);
}

absl::StatusOr<pki::CertificateInfo> InfoOf(const std::string& certificate) {
  return Memoized({certificate}, [&] { return pki::Describe(certificate); });
}

}  // namespace quorate::access
