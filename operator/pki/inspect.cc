// The functions of pki.h that parse and verify certificates.
#include <openssl/err.h>

#include "operator/pki/pki.h"
#include "operator/pki/x509.h"

namespace quorate::pki {
namespace {

void FreeList(STACK_OF(X509) * list) { sk_X509_free(list); }

absl::Status VerifyFor(int purpose, const std::vector<Certificate>& chain, X509_STORE* trusted,
                       WallTime now) {
  X509* certificate = chain.front().get();
  const Owned<STACK_OF(X509), FreeList> untrusted(sk_X509_new_null());
  for (const Certificate& link : chain) sk_X509_push(untrusted.get(), link.get());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  X509_STORE_CTX_init(context.get(), trusted, certificate, untrusted.get());
  X509_STORE_CTX_set_purpose(context.get(), purpose);
  X509_STORE_CTX_set_time(context.get(), 0, std::chrono::system_clock::to_time_t(now));
  // A trusted CA may be an intermediate CA.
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

std::optional<std::string> AsAddress(const std::string& text) {
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> bytes(a2i_IPADDRESS(text.c_str()));
  if (!bytes) return std::nullopt;
  return AddressOf(bytes.get());
}

absl::StatusOr<std::string> NormalizePem(std::string_view pem) {
  QUORATE_ASSIGN_OR_RETURN(const auto certificates, ReadCertificates(pem));
  std::string text;
  for (const Certificate& each : certificates) text += WriteCertificate(each.get());
  return text;
}

bool IsSignedBy(std::string_view certificate, std::string_view ca) {
  const auto leaves = ReadCertificates(certificate);
  const auto signers = ReadCertificates(ca);
  if (!leaves.ok() || !signers.ok()) return false;
  X509* leaf = leaves->front().get();
  X509* signer = signers->front().get();
  const bool verified = X509_check_issued(signer, leaf) == X509_V_OK &&
                        X509_verify(leaf, X509_get0_pubkey(signer)) == 1;
  ERR_clear_error();
  return verified;
}

absl::Status CheckKeyPair(const KeyPair& pair) { return ReadIdentity(pair).status(); }

absl::Status Verify(std::string_view certificate, std::string_view cas, Usage usage, WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(const auto chain, ReadCertificates(certificate));
  QUORATE_ASSIGN_OR_RETURN(const auto signers, ReadCertificates(cas));
  const Owned<X509_STORE, X509_STORE_free> trusted(X509_STORE_new());
  for (const Certificate& signer : signers) X509_STORE_add_cert(trusted.get(), signer.get());
  if (usage != Usage::kClient) {
    QUORATE_RETURN_IF_ERROR(VerifyFor(X509_PURPOSE_SSL_SERVER, chain, trusted.get(), now));
  }
  if (usage != Usage::kServer) {
    QUORATE_RETURN_IF_ERROR(VerifyFor(X509_PURPOSE_SSL_CLIENT, chain, trusted.get(), now));
  }
  return absl::OkStatus();
}

}  // namespace quorate::pki
