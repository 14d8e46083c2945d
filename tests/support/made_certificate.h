// Certificates with any extensions, made in memory.
#pragma once

#include <openssl/x509v3.h>

#include <ctime>
#include <map>
#include <memory>
#include <string>

#include "member/common/base/check.h"

namespace quorate {

inline constexpr std::time_t kVerifiedAt = 1'800'000'000;

struct MadeCertificate {
  std::shared_ptr<X509> x509;
  std::shared_ptr<EVP_PKEY> key;
};

struct CertificateDraft {
  // In the syntax of OpenSSL's configuration.
  std::map<std::string, std::string> extensions = {};
  std::time_t not_after = kVerifiedAt;
  std::shared_ptr<EVP_PKEY> key = {EVP_EC_gen("P-256"), EVP_PKEY_free};
  const EVP_MD* digest = EVP_sha256();
};

// Self-signed without an `issuer`.
inline MadeCertificate MakeCertificate(const std::string& name, const MadeCertificate* issuer,
                                       const CertificateDraft& draft = {}) {
  MadeCertificate made{{X509_new(), X509_free}, draft.key};
  const MadeCertificate& signer = issuer != nullptr ? *issuer : made;
  X509* x509 = made.x509.get();
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x509), 0x2a);
  ASN1_TIME_set(X509_getm_notBefore(x509), kVerifiedAt - 60);
  ASN1_TIME_set(X509_getm_notAfter(x509), draft.not_after);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(x509, X509_get_subject_name(signer.x509.get()));
  X509_set_pubkey(x509, made.key.get());
  for (const auto& [type, value] : draft.extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf(nullptr, nullptr, type.c_str(), value.c_str());
    QUORATE_CHECK(extension != nullptr, "cannot make an extension: type={}", type);
    X509_add_ext(x509, extension, -1);
    X509_EXTENSION_free(extension);
  }
  QUORATE_CHECK(X509_sign(x509, signer.key.get(), draft.digest) > 0, "cannot sign: name={}", name);
  return made;
}

inline MadeCertificate MakeAuthority(const std::string& name, const MadeCertificate* issuer,
                                     CertificateDraft draft = {}) {
  draft.extensions.emplace("basicConstraints", "CA:TRUE");
  return MakeCertificate(name, issuer, draft);
}

}  // namespace quorate
