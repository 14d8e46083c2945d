#include "member/common/net/certificate_dates.h"

#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <algorithm>
#include <vector>

namespace quorate::net {
namespace {

bool IsValidNow(const X509* certificate) {
  return X509_cmp_timeframe(nullptr, X509_get0_notBefore(certificate),
                            X509_get0_notAfter(certificate)) == 0;
}

// A bundle may keep an old certificate beside its successor.
bool AllAreOutOfDate(const std::vector<const X509*>& certificates) {
  return !certificates.empty() && std::ranges::none_of(certificates, IsValidNow);
}

std::vector<const X509*> IssuersSentWith(const X509* leaf, SSL_CTX* context) {
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context, &chain);
  std::vector<const X509*> issuers;
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    const X509* each = sk_X509_value(chain, i);
    if (X509_NAME_cmp(X509_get_subject_name(each), X509_get_issuer_name(leaf)) == 0) {
      issuers.push_back(each);
    }
  }
  return issuers;
}

std::vector<const X509*> CasTrustedBy(const SSL_CTX* context) {
  const STACK_OF(X509_OBJECT)* objects = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
  std::vector<const X509*> cas;
  for (int i = 0; i < sk_X509_OBJECT_num(objects); ++i) {
    if (const X509* ca = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i))) cas.push_back(ca);
  }
  return cas;
}

}  // namespace

absl::Status CheckIsInForce(SSL_CTX* context, const std::string& cert_file,
                            const std::string& ca_file) {
  const auto refusal = [](std::string_view what, const std::string& file) {
    return absl::InvalidArgumentError(
        fmt::format("{} in {} has expired, or is not valid yet", what, file));
  };
  if (const X509* leaf = SSL_CTX_get0_certificate(context)) {
    if (!IsValidNow(leaf)) return refusal("the certificate", cert_file);
    if (AllAreOutOfDate(IssuersSentWith(leaf, context))) return refusal("the issuer", cert_file);
  }
  return AllAreOutOfDate(CasTrustedBy(context)) ? refusal("each CA", ca_file) : absl::OkStatus();
}

}  // namespace quorate::net
