#include "member/common/net/chain_verification.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "member/common/base/check.h"
#include "member/common/base/quote.h"
#include "member/common/net/parsed_certificate.h"

namespace quorate::net {
namespace {

// Limits on the work that a stranger can cause, as in Go.
constexpr int kMaxSignatureChecks = 100;
constexpr size_t kMaxNameComparisons = 250'000;
constexpr int kMaxRsaBits = 8192;
constexpr int kMaxRsaExponentBits = 31;

// RSA with 2048 bits. Go accepts 1024.
constexpr int kMinSecurityBits = 112;

// The leaf comes first.
using CertificatePath = std::vector<const ParsedCertificate*>;

struct ChainFault {
  X509* certificate;
  int code;
  std::string reason;
};

std::shared_ptr<X509> Retain(X509* certificate) {
  X509_up_ref(certificate);
  return {certificate, X509_free};
}

std::string TimeForLog(const ASN1_TIME* time) {
  std::tm t{};
  if (ASN1_TIME_to_tm(time, &t) != 1) return "an unreadable time";
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", t.tm_year + 1900, t.tm_mon + 1, t.tm_mday,
                     t.tm_hour, t.tm_min, t.tm_sec);
}

std::optional<ChainFault> CheckRsaSize(X509* certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  if (key == nullptr || EVP_PKEY_get_base_id(key) != EVP_PKEY_RSA) return std::nullopt;
  if (EVP_PKEY_get_bits(key) <= kMaxRsaBits) return std::nullopt;
  return ChainFault{certificate, X509_V_ERR_CERT_REJECTED,
                    fmt::format("its RSA key has more than {} bits", kMaxRsaBits)};
}

bool HasSmallExponent(const EVP_PKEY* key) {
  BIGNUM* exponent = nullptr;
  const bool small = EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_E, &exponent) == 1 &&
                     BN_num_bits(exponent) <= kMaxRsaExponentBits && BN_num_bits(exponent) > 1;
  BN_free(exponent);
  return small;
}

std::optional<ChainFault> CheckPublicKey(X509* certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  const int type = key == nullptr ? EVP_PKEY_NONE : EVP_PKEY_get_base_id(key);
  if (type != EVP_PKEY_EC && type != EVP_PKEY_ED25519 &&
      (type != EVP_PKEY_RSA || !HasSmallExponent(key))) {
    return ChainFault{certificate, X509_V_ERR_CERT_REJECTED,
                      "its type of key is not supported; use RSA, ECDSA or Ed25519"};
  }
  if (EVP_PKEY_get_security_bits(key) < kMinSecurityBits) {
    return ChainFault{certificate, X509_V_ERR_EE_KEY_TOO_SMALL,
                      fmt::format("its key of {} bits is too weak; RSA needs at least 2048",
                                  EVP_PKEY_get_bits(key))};
  }
  return std::nullopt;
}

// What holds for every certificate of a chain, the trusted one included.
std::optional<ChainFault> CheckAnyLink(const ParsedCertificate& certificate,
                                       const ChainRequirements& requirements) {
  X509* x509 = certificate.x509;
  if (!certificate.unhandled_extension.empty()) {
    return ChainFault{x509, X509_V_ERR_UNHANDLED_CRITICAL_EXTENSION,
                      fmt::format("its critical extension {:.64} is not supported",
                                  certificate.unhandled_extension)};
  }
  // The comparison gives -2 for an unreadable time.
  const int start = ASN1_TIME_cmp_time_t(X509_get0_notBefore(x509), requirements.now);
  if (start != -1 && start != 0) {
    return ChainFault{x509, X509_V_ERR_CERT_NOT_YET_VALID,
                      "it is not yet valid, until " + TimeForLog(X509_get0_notBefore(x509))};
  }
  if (ASN1_TIME_cmp_time_t(X509_get0_notAfter(x509), requirements.now) < 0) {
    return ChainFault{x509, X509_V_ERR_CERT_HAS_EXPIRED,
                      "it expired at " + TimeForLog(X509_get0_notAfter(x509))};
  }
  const bool server = requirements.role == CertificateRole::kServer;
  if (!(server ? certificate.for_servers : certificate.for_clients)) {
    return ChainFault{
        x509, X509_V_ERR_INVALID_PURPOSE,
        fmt::format("its extended key usage lacks {}", server ? "serverAuth" : "clientAuth")};
  }
  return CheckPublicKey(x509);
}

std::optional<ChainFault> CheckSignatureAlgorithm(X509* certificate) {
  const int algorithm = X509_get_signature_nid(certificate);
  constexpr int kAccepted[] = {NID_sha256WithRSAEncryption,
                               NID_sha384WithRSAEncryption,
                               NID_sha512WithRSAEncryption,
                               NID_ecdsa_with_SHA256,
                               NID_ecdsa_with_SHA384,
                               NID_ecdsa_with_SHA512,
                               NID_ED25519};
  if (std::ranges::count(kAccepted, algorithm) > 0) return std::nullopt;
  std::string reason = fmt::format(
      "its signature algorithm {} is not accepted; sign it with SHA-256, SHA-384 or SHA-512",
      OBJ_nid2ln(algorithm));
  if (algorithm == NID_rsassaPss) {
    // The flag means one of those hashes, the same for the mask, and a salt of its length.
    uint32_t flags = 0;
    X509_get_signature_info(certificate, nullptr, nullptr, nullptr, &flags);
    if ((flags & X509_SIG_INFO_TLS) != 0) return std::nullopt;
    reason += ", and a salt as long as the hash";
  }
  return ChainFault{certificate, X509_V_ERR_CA_MD_TOO_WEAK, std::move(reason)};
}

// Whether `ca` may stand above `path`.
std::optional<ChainFault> CheckAuthority(const ParsedCertificate& ca, bool trusted,
                                         const CertificatePath& path) {
  // Before version 3 a certificate could not say that it is a CA.
  if (!ca.is_ca.value_or(trusted && X509_get_version(ca.x509) != X509_VERSION_3)) {
    return ChainFault{ca.x509, X509_V_ERR_INVALID_CA, "it lacks the basic constraint CA:TRUE"};
  }
  if (!ca.signs_certificates) {
    return ChainFault{ca.x509, X509_V_ERR_INVALID_CA, "its key usage lacks keyCertSign"};
  }
  if (ca.max_path_length && std::ssize(path) - 1 > *ca.max_path_length) {
    return ChainFault{
        ca.x509, X509_V_ERR_PATH_LENGTH_EXCEEDED,
        fmt::format("its path length allows only {} CAs below it", *ca.max_path_length)};
  }
  return std::nullopt;
}

// An upper bound on the work of CheckNameConstraints.
size_t CountNameComparisons(const CertificatePath& path) {
  const auto count = [](const CertificateNames& names) {
    return names.dns.size() + names.ips.size() + names.emails.size() + names.uris.size();
  };
  size_t comparisons = 0;
  size_t names_below = 0;
  for (const ParsedCertificate* each : path) {
    if (const auto& constraints = each->constraints) {
      comparisons += names_below * (count(constraints->permitted) + count(constraints->excluded));
    }
    names_below += count(each->names);
  }
  return comparisons;
}

std::optional<ChainFault> CheckNameConstraints(const CertificatePath& path) {
  for (size_t ca = 1; ca < path.size(); ++ca) {
    for (size_t below = 0; below < ca && path[ca]->constraints; ++below) {
      if (const auto name = FindForbiddenName(path[below]->names, *path[ca]->constraints)) {
        return ChainFault{path[ca]->x509, X509_V_ERR_PERMITTED_VIOLATION,
                          "its name constraints do not allow " + *name};
      }
    }
  }
  return std::nullopt;
}

// RFC 5280, 6.1, for a verifier that is content with any policy. So of the tree of policies, only
// what its deepest level expects of the next certificate matters.
bool SatisfiesPolicies(const CertificatePath& path) {
  const std::string any = "2.5.29.32.0";
  std::set<std::string> expected = {any};
  int64_t until_required = std::ssize(path);
  int64_t until_no_mapping = std::ssize(path);
  int64_t until_no_any = std::ssize(path);
  for (size_t i = path.size() - 1; i-- > 0;) {
    const CertificatePolicies& own = path[i]->policies;
    const bool self_issued_ca = i > 0 && path[i]->subject == path[i]->issuer;
    std::set<std::string> valid;
    if (own.asserted.contains(any) && (until_no_any > 0 || self_issued_ca)) valid = expected;
    for (const std::string& policy : own.asserted) {
      if (policy != any && (expected.contains(policy) || expected.contains(any))) {
        valid.insert(policy);
      }
    }
    if (i == 0) return !valid.empty() || (until_required > 1 && own.require_explicit != 0);

    expected = valid;
    for (const auto& mapping : own.mappings) expected.erase(mapping.first);
    for (const auto& [from, to] : own.mappings) {
      if (until_no_mapping <= 0 || own.asserted.empty()) break;
      if (from == any || to == any) return false;
      if (valid.contains(from) || valid.contains(any)) expected.insert(to);
    }
    const auto advance = [self_issued_ca](int64_t& left, std::optional<int64_t> limit) {
      if (!self_issued_ca) --left;
      left = std::min(left, limit.value_or(left));
    };
    advance(until_required, own.require_explicit);
    advance(until_no_mapping, own.inhibit_mapping);
    advance(until_no_any, own.inhibit_any);
  }
  return true;
}

// CAs that have signed each other are one CA, so that a chain cannot loop.
bool SameAuthority(const ParsedCertificate& a, const ParsedCertificate& b) {
  const auto identity = [](const ParsedCertificate& each) {
    return std::tie(each.subject, each.names.dns, each.names.ips, each.names.emails,
                    each.names.uris);
  };
  return identity(a) == identity(b) &&
         BytesOf(X509_get0_pubkey_bitstr(a.x509)) == BytesOf(X509_get0_pubkey_bitstr(b.x509));
}

bool KeyIdsMatch(X509* child, X509* parent) {
  const ASN1_OCTET_STRING* wanted = X509_get0_authority_key_id(child);
  const ASN1_OCTET_STRING* own = X509_get0_subject_key_id(parent);
  return wanted != nullptr && own != nullptr && ASN1_OCTET_STRING_cmp(wanted, own) == 0;
}

// A depth-first search from the leaf. Any one valid chain is enough.
class ChainSearch {
 public:
  ChainSearch(X509_STORE* trusted, const ChainRequirements& requirements)
      : lookup_(X509_STORE_CTX_new(), X509_STORE_CTX_free), requirements_(requirements) {
    QUORATE_CHECK(lookup_ && X509_STORE_CTX_init(lookup_.get(), trusted, nullptr, nullptr) == 1,
                  "no memory to verify a certificate");
  }

  // Without a fault, path() is a valid chain.
  std::optional<ChainFault> Run(std::span<X509* const> presented) {
    for (X509* each : presented) {
      absl::StatusOr<ParsedCertificate> parsed = ParsedCertificate::From(each);
      if (!parsed.ok()) {
        return ChainFault{each, X509_V_ERR_CERT_REJECTED, std::string(Message(parsed.status()))};
      }
      if (auto fault = CheckRsaSize(each)) return fault;
      presented_.push_back(*std::move(parsed));
    }
    const ParsedCertificate& leaf = presented_.front();
    if (auto fault = CheckAnyLink(leaf, requirements_)) return fault;
    if (requirements_.host && !NamesCover(leaf.names, *requirements_.host)) {
      return ChainFault{leaf.x509, X509_V_ERR_HOSTNAME_MISMATCH,
                        fmt::format("hostname mismatch: {} is not among its alternative names: {}",
                                    Quoted(*requirements_.host), ListHosts(leaf.names))};
    }
    path_ = {&leaf};
    for (X509* each : Trusted(X509_get_subject_name(leaf.x509))) {
      if (X509_cmp(each, leaf.x509) == 0) return std::nullopt;
    }
    return Extend() ? std::nullopt : std::move(fault_);
  }

  const CertificatePath& path() const { return path_; }

 private:
  struct Candidate {
    const ParsedCertificate* certificate;
    bool trusted;
  };

  // The trusted certificates whose subject is `name` by OpenSSL's loose comparison.
  std::vector<X509*> Trusted(const X509_NAME* name) {
    const int use = requirements_.role == CertificateRole::kServer ? X509_TRUST_SSL_SERVER
                                                                   : X509_TRUST_SSL_CLIENT;
    std::vector<X509*> found;
    STACK_OF(X509)* list = X509_STORE_CTX_get1_certs(lookup_.get(), name);
    for (int i = 0; i < sk_X509_num(list); ++i) {
      X509* each = sk_X509_value(list, i);
      // A TRUSTED CERTIFICATE block can withhold trust. The store keeps `each` alive.
      if (X509_check_trust(each, use, 0) != X509_TRUST_REJECTED) found.push_back(each);
    }
    sk_X509_pop_free(list, X509_free);
    return found;
  }

  std::vector<Candidate> IssuersOf(const ParsedCertificate& child) {
    std::vector<Candidate> candidates;
    for (X509* each : Trusted(X509_get_issuer_name(child.x509))) {
      auto known = trusted_.find(each);
      if (known == trusted_.end())
        known = trusted_.emplace(each, ParsedCertificate::From(each)).first;
      const absl::StatusOr<ParsedCertificate>& parsed = known->second;
      if (!parsed.ok()) {
        Note(kUnusableIssuer, {each, X509_V_ERR_INVALID_CA, std::string(Message(parsed.status()))});
      } else if (parsed->subject != child.issuer) {
        Note(kWrongIssuer, {each, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY,
                            "its subject is not encoded exactly like the issuer's name"});
      } else {
        candidates.push_back({&*parsed, true});
      }
    }
    for (size_t i = 1; i < presented_.size(); ++i) {
      if (presented_[i].subject == child.issuer) candidates.push_back({&presented_[i], false});
    }
    // Key ids are only a hint.
    std::ranges::stable_sort(candidates, {}, [&child](const Candidate& each) {
      return std::pair(!each.trusted, !KeyIdsMatch(child.x509, each.certificate->x509));
    });
    return candidates;
  }

  // Tries to continue `path_` to a trusted certificate. If that fails, `path_` is as before.
  bool Extend() {
    const ParsedCertificate& child = *path_.back();
    for (const auto& [ca, trusted] : IssuersOf(child)) {
      const auto same = [ca](const ParsedCertificate* each) { return SameAuthority(*each, *ca); };
      if (std::ranges::any_of(path_, same)) continue;
      if (++signature_checks_ > kMaxSignatureChecks) {
        return Note(kGaveUp, {path_.front()->x509, X509_V_ERR_CERT_CHAIN_TOO_LONG,
                              "too many certificates could be its issuers; send fewer"});
      }
      if (!MayFollow(*ca, trusted)) continue;
      path_.push_back(ca);
      if (trusted ? IsValidAsAWhole() : Extend()) return true;
      path_.pop_back();
    }
    return Note(kNoIssuer, {child.x509, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY,
                            child.subject == child.issuer
                                ? "it is self-signed, and is not in the CA file"
                                : "its issuer is not a trusted CA, and was not sent along"});
  }

  bool MayFollow(const ParsedCertificate& ca, bool trusted) {
    X509* child = path_.back()->x509;
    if (auto fault = CheckSignatureAlgorithm(child)) return Note(kUnusableIssuer, *fault);
    // Before the signature, whose cost depends on the key.
    if (auto fault = CheckPublicKey(ca.x509)) return Note(kUnusableIssuer, *fault);
    if (X509_verify(child, X509_get0_pubkey(ca.x509)) != 1) {
      return Note(kWrongIssuer, {child, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY,
                                 "a CA has its issuer's name, but did not sign it"});
    }
    if (auto fault = CheckAuthority(ca, trusted, path_)) return Note(kUnusableIssuer, *fault);
    if (auto fault = CheckAnyLink(ca, requirements_)) return Note(kUnusableIssuer, *fault);
    return true;
  }

  bool IsValidAsAWhole() {
    name_comparisons_ += CountNameComparisons(path_);
    if (name_comparisons_ > kMaxNameComparisons) {
      return Note(kGaveUp, {path_.front()->x509, X509_V_ERR_UNSPECIFIED,
                            "its chain has too many names and name constraints to compare"});
    }
    if (auto fault = CheckNameConstraints(path_)) return Note(kInvalidChain, *fault);
    if (SatisfiesPolicies(path_)) return true;
    return Note(kInvalidChain, {path_.front()->x509, X509_V_ERR_NO_EXPLICIT_POLICY,
                                "its chain lacks a certificate policy that it requires"});
  }

  // Of all failed attempts, the first one of the highest rank is reported.
  enum Rank { kNothing, kNoIssuer, kWrongIssuer, kUnusableIssuer, kInvalidChain, kGaveUp };

  // Returns false.
  bool Note(Rank rank, const ChainFault& fault) {
    if (rank > rank_) {
      rank_ = rank;
      fault_ = fault;
    }
    return false;
  }

  const std::shared_ptr<X509_STORE_CTX> lookup_;
  const ChainRequirements& requirements_;
  std::deque<ParsedCertificate> presented_;
  std::map<X509*, absl::StatusOr<ParsedCertificate>> trusted_;
  CertificatePath path_;
  int signature_checks_ = 0;
  size_t name_comparisons_ = 0;
  Rank rank_ = kNothing;
  std::optional<ChainFault> fault_;
};

}  // namespace

std::variant<VerifiedChain, ChainRefusal> VerifyChain(std::span<X509* const> presented,
                                                      X509_STORE* trusted,
                                                      const ChainRequirements& requirements) {
  QUORATE_CHECK(!presented.empty(), "no certificate to verify");
  // Failed attempts queue errors, which would be taken for the cause of a later failure.
  ERR_set_mark();
  ChainSearch search(trusted, requirements);
  const std::optional<ChainFault> fault = search.Run(presented);
  ERR_pop_to_mark();
  if (fault) {
    std::string reason = fault->reason;
    if (fault->certificate != presented.front()) {
      reason = fmt::format("CA {}: {}", DescribeCertificate(fault->certificate), reason);
    }
    return ChainRefusal{fault->code, DescribeCertificate(presented.front()), std::move(reason)};
  }
  VerifiedChain chain;
  for (const ParsedCertificate* each : search.path()) chain.push_back(Retain(each->x509));
  return chain;
}

}  // namespace quorate::net
