#include "operator/access/desired_secret.h"

#include <algorithm>

#include "operator/access/memoized.h"

namespace quorate::access {
namespace {

// Clients have only the root certificate, so an intermediate CA is sent with each certificate that
// it signs.
std::string ChainOf(const Credential& signer) {
  return signer.pair.certificate == signer.roots ? "" : signer.pair.certificate;
}

bool Matches(const pki::CertificateInfo& info, const pki::LeafRequest& request) {
  return info.common_name == request.common_name && info.dns_names == request.dns_names &&
         info.ip_addresses == request.ip_addresses &&
         info.not_after - info.not_before <=
             std::chrono::floor<std::chrono::seconds>(request.lifetime) + pki::kBackdate;
}

bool NeedsRenewal(const pki::CertificateInfo& info, const DesiredSecret::Leaf& leaf,
                  model::Time now) {
  if (now < info.not_before) return true;
  // Renewal cannot extend a certificate that expires together with its CA.
  const absl::StatusOr<pki::CertificateInfo> signer = InfoOf(leaf.signer.pair.certificate);
  if (signer.ok() && info.not_after == signer->not_after) return false;
  return info.not_after - now <= leaf.request.lifetime / 3;
}

bool IsUpToDate(const DesiredSecret::Leaf& leaf, const SecretData& existing, model::Time now) {
  const pki::KeyPair pair{ValueOf(existing, leaf.certificate_key),
                          ValueOf(existing, leaf.private_key_key)};
  const absl::StatusOr<pki::CertificateInfo> info = InfoOf(pair.certificate);
  if (!info.ok() || !Matches(*info, leaf.request) || NeedsRenewal(*info, leaf, now)) return false;
  const std::string& signer = leaf.signer.pair.certificate;
  return pair.certificate.ends_with(ChainOf(leaf.signer)) &&
         Memoized({pair.certificate, pair.key, signer}, [&] {
           return pki::CheckKeyPair(pair).ok() && pki::IsSignedBy(pair.certificate, signer);
         });
}

}  // namespace

bool DesiredSecret::IsSatisfiedBy(const SecretData& existing, model::Time now) const {
  const auto is_up_to_date = [&](const Leaf& leaf) { return IsUpToDate(leaf, existing, now); };
  // An empty value is not stored.
  const auto is_held = [&](const auto& entry) {
    return ValueOf(existing, entry.first) == entry.second;
  };
  return std::ranges::all_of(values, is_held) && std::ranges::all_of(leaves, is_up_to_date);
}

absl::StatusOr<SecretData> DesiredSecret::Fill(const SecretData& existing, model::Time now) const {
  SecretData data = values;
  for (const Leaf& leaf : leaves) {
    pki::KeyPair pair{ValueOf(existing, leaf.certificate_key),
                      ValueOf(existing, leaf.private_key_key)};
    if (!IsUpToDate(leaf, existing, now)) {
      QUORATE_ASSIGN_OR_RETURN(pair, pki::Issue(leaf.signer.pair, leaf.request, now));
      pair.certificate += ChainOf(leaf.signer);
    }
    data[leaf.certificate_key] = pair.certificate;
    data[leaf.private_key_key] = pair.key;
  }
  return data;
}

}  // namespace quorate::access
