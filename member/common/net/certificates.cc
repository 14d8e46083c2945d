#include "member/common/net/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <system_error>

#include "member/common/base/disk.h"
#include "member/common/base/pem.h"
#include "member/common/base/random.h"
#include "member/common/base/text_file.h"
#include "member/common/net/parsed_certificate.h"
#include "member/common/net/tls_verification.h"

namespace quorate::net {
namespace {

bool AddHostNames(X509* certificate, const std::vector<std::string>& hosts) {
  const std::shared_ptr<GENERAL_NAMES> names(GENERAL_NAMES_new(), GENERAL_NAMES_free);
  for (const std::string& host : hosts) {
    GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_IPADD, host.c_str(), 0);
    if (name == nullptr) {
      ERR_clear_error();
      name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_DNS, host.c_str(), 0);
    }
    sk_GENERAL_NAME_push(names.get(), name);
  }
  return X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0) == 1;
}

// SSL_CTX_use_certificate_chain_file would give no chance to call OverlookKeyUsage.
bool UseBundle(SSL_CTX* context, const std::string& path) {
  const std::shared_ptr<BIO> file(BIO_new_file(path.c_str(), "r"), BIO_free);
  if (!file) return false;
  const std::shared_ptr<X509> leaf(PEM_read_bio_X509_AUX(file.get(), nullptr, NoPassword, nullptr),
                                   X509_free);
  if (!leaf) return false;
  OverlookKeyUsage(leaf.get());
  if (SSL_CTX_use_certificate(context, leaf.get()) != 1) return false;
  const PemChain rest = ReadPemChain(file.get());
  if (!rest.complete) return false;
  for (const auto& each : rest.certificates) {
    if (SSL_CTX_add1_chain_cert(context, each.get()) != 1) return false;
  }
  ERR_clear_error();
  return true;
}

}  // namespace

std::string TakeOpenSslError() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

absl::Status BadPemFile(std::string_view path, std::string_view wanted) {
  return absl::InvalidArgumentError(fmt::format("cannot use {}: {}; it must be a PEM file with {}",
                                                path, TakeOpenSslError(), wanted));
}

absl::Status CheckPemFile(const std::string& path) {
  return CheckPem(path, SystemDisk().Read(path).value_or(""));
}

absl::Status UseKeyPair(SSL_CTX* context, const std::string& cert_file,
                        const std::string& key_file) {
  SSL_CTX_set_default_passwd_cb(context, NoPassword);
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1) {
    return BadPemFile(key_file, "an unencrypted private key");
  }
  if (!UseBundle(context, cert_file)) {
    return BadPemFile(cert_file, "a certificate");
  }
  if (SSL_CTX_check_private_key(context) != 1) {
    ERR_clear_error();
    return absl::InvalidArgumentError(
        fmt::format("{} is not the key of the certificate {}; give the pair that belongs together",
                    key_file, cert_file));
  }
  if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0) {
    return absl::InvalidArgumentError(
        fmt::format("the certificate {} has expired; renew it", cert_file));
  }
  return absl::OkStatus();
}

absl::Status UseSelfSigned(SSL_CTX* context, const std::vector<std::string>& hosts, int years) {
  const std::shared_ptr<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::shared_ptr<X509> owned(X509_new(), X509_free);
  X509* certificate = owned.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), SystemRandom().Next());
  // From yesterday, for clients whose clocks are behind.
  X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(certificate), 365 * years, 0, nullptr);
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "O", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("Quorate"), -1, -1, 0);
  const bool made = X509_set_issuer_name(certificate, name) == 1 &&
                    X509_set_pubkey(certificate, key.get()) == 1 &&
                    AddHostNames(certificate, hosts) &&
                    X509_sign(certificate, key.get(), EVP_sha256()) > 0 &&
                    SSL_CTX_use_cert_and_key(context, certificate, key.get(), nullptr, 1) == 1;
  if (made) return absl::OkStatus();
  return absl::InternalError(fmt::format("cannot make a certificate: {}", TakeOpenSslError()));
}

std::string CommonName(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  // Of several common names the last one counts, as it does for etcd.
  int last = -1;
  for (int i = -1; (i = X509_NAME_get_index_by_NID(subject, NID_commonName, i)) >= 0;) last = i;
  if (last < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, last)));
  if (size < 0) return "";
  std::string name(reinterpret_cast<const char*>(text), size);
  OPENSSL_free(text);
  return name;
}

bool Covers(X509* certificate, const std::string& host) {
  const absl::StatusOr<ParsedCertificate> parsed = ParsedCertificate::From(certificate);
  return parsed.ok() && NamesCover(parsed->names, host);
}

absl::StatusOr<Revocations> Revocations::Load(const std::string& path) {
  constexpr std::string_view kWanted = "certificate revocation lists, or a DER file with one";
  QUORATE_RETURN_IF_ERROR(CheckPemFile(path));
  ERR_clear_error();
  const std::shared_ptr<BIO> file(BIO_new_file(path.c_str(), "rb"), BIO_free);
  if (!file) return BadPemFile(path, kWanted);
  Revocations revocations;
  while (X509_CRL* list = PEM_read_bio_X509_CRL(file.get(), nullptr, nullptr, nullptr)) {
    revocations.lists_.emplace_back(list, X509_CRL_free);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return BadPemFile(path, kWanted);
  }
  ERR_clear_error();
  if (!revocations.lists_.empty()) return revocations;

  X509_CRL* list = BIO_seek(file.get(), 0) == 0 ? d2i_X509_CRL_bio(file.get(), nullptr) : nullptr;
  if (list == nullptr) return BadPemFile(path, kWanted);
  revocations.lists_.emplace_back(list, X509_CRL_free);
  return revocations;
}

bool Revocations::Contains(X509* certificate) const {
  return std::ranges::any_of(lists_, [certificate](const auto& list) {
    X509_REVOKED* entry = nullptr;
    return X509_CRL_get0_by_cert(list.get(), &entry, certificate) == 1;
  });
}

}  // namespace quorate::net
