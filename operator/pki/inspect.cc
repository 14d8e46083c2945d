// The functions of pki.h that parse and verify certificates.
#include <openssl/err.h>

#include "member/common/net/certificate_names.h"
#include "member/common/net/chain_verification.h"
#include "operator/pki/pki.h"
#include "operator/pki/x509.h"

namespace quorate::pki {
namespace {

// By the members' own rule, so that the operator hands out nothing that they would refuse.
absl::Status VerifyFor(net::CertificateRole role, const std::vector<Certificate>& chain,
                       X509_STORE* trusted, WallTime now) {
  std::vector<X509*> presented;
  for (const Certificate& link : chain) presented.push_back(link.get());
  const auto result = net::VerifyChain(
      presented, trusted, {.role = role, .now = std::chrono::system_clock::to_time_t(now)});
  const auto* refusal = std::get_if<net::ChainRefusal>(&result);
  if (refusal == nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "the certificate of \"{}\" is not valid for a {}: {}", InfoOf(presented.front()).common_name,
      role == net::CertificateRole::kServer ? "server" : "client", refusal->reason));
}

}  // namespace

absl::StatusOr<CertificateInfo> Describe(std::string_view pem) {
  QUORATE_ASSIGN_OR_RETURN(const auto certificates, ReadCertificates(pem));
  return InfoOf(certificates.front().get());
}

std::optional<std::string> AsAddress(const std::string& text) {
  const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> bytes(a2i_IPADDRESS(text.c_str()));
  if (!bytes) return std::nullopt;
  return net::IpText(net::BytesOf(bytes.get()));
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
    QUORATE_RETURN_IF_ERROR(VerifyFor(net::CertificateRole::kServer, chain, trusted.get(), now));
  }
  if (usage != Usage::kServer) {
    QUORATE_RETURN_IF_ERROR(VerifyFor(net::CertificateRole::kClient, chain, trusted.get(), now));
  }
  return absl::OkStatus();
}

}  // namespace quorate::pki
