// The half of pki.h that reads and judges certificates.
#include <openssl/err.h>

#include "operator/pki/pki.h"
#include "operator/pki/x509.h"

namespace quorate::pki {
namespace {

absl::Status VerifyFor(int purpose, X509* certificate, X509_STORE* trusted, WallTime now) {
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  X509_STORE_CTX_init(context.get(), trusted, certificate, nullptr);
  X509_STORE_CTX_set_purpose(context.get(), purpose);
  X509_STORE_CTX_set_time(context.get(), 0, std::chrono::system_clock::to_time_t(now));
  // An authority need not be a root.
  X509_STORE_CTX_set_flags(context.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (X509_verify_cert(context.get()) == 1) return absl::OkStatus();
  ERR_clear_error();
  return absl::FailedPreconditionError(fmt::format(
      "the certificate of \"{}\" is not valid for a {}: {}", InfoOf(certificate).common_name,
      purpose == X509_PURPOSE_SSL_SERVER ? "server" : "client",
      X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get()))));
}

}  // namespace

absl::StatusOr<CertificateInfo> Describe(std::string_view pem) {
  QUORATE_ASSIGN_OR_RETURN(const auto certificates, ReadCertificates(pem));
  return InfoOf(certificates.front().get());
}

absl::Status CheckKeyPair(const KeyPair& pair) { return ReadIdentity(pair).status(); }

absl::Status Verify(std::string_view certificate, std::string_view authorities, Usage usage,
                    WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(const auto chain, ReadCertificates(certificate));
  QUORATE_ASSIGN_OR_RETURN(const auto signers, ReadCertificates(authorities));
  const Owned<X509_STORE, X509_STORE_free> trusted(X509_STORE_new());
  for (const Certificate& signer : signers) X509_STORE_add_cert(trusted.get(), signer.get());
  X509* leaf = chain.front().get();
  if (usage != Usage::kClient) {
    QUORATE_RETURN_IF_ERROR(VerifyFor(X509_PURPOSE_SSL_SERVER, leaf, trusted.get(), now));
  }
  if (usage != Usage::kServer) {
    QUORATE_RETURN_IF_ERROR(VerifyFor(X509_PURPOSE_SSL_CLIENT, leaf, trusted.get(), now));
  }
  return absl::OkStatus();
}

}  // namespace quorate::pki
