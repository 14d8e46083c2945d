// The functions of pki.h that create certificates.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <openssl/ec.h>

#include <algorithm>

#include "member/common/base/check.h"
#include "member/common/base/hash.h"
#include "member/common/base/utf8.h"
#include "operator/pki/pki.h"
#include "operator/pki/x509.h"

namespace quorate::pki {
namespace {

using std::chrono::floor;
using std::chrono::seconds;
using std::chrono::sys_seconds;

constexpr size_t kMaxCommonName = 64;
constexpr size_t kMaxDnsName = 253;
constexpr size_t kMaxDnsLabel = 63;
constexpr int kSerialBits = 127;

// For steps that no input can make fail.
void Must(bool succeeded) { QUORATE_CHECK(succeeded, "OpenSSL failed: {}", TakeError()); }

bool HasNul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

bool IsDnsLabel(absl::string_view label) {
  return !label.empty() && label.size() <= kMaxDnsLabel && label.front() != '-' &&
         label.back() != '-' &&
         std::ranges::all_of(label, [](char c) { return absl::ascii_isalnum(c) || c == '-'; });
}

absl::Status SetCommonName(X509* certificate, std::string_view name) {
  if (name.empty() || name.size() > kMaxCommonName || HasNul(name)) {
    return absl::InvalidArgumentError(
        fmt::format("the common name \"{}\" has {} bytes; give 1 to {}, none of them NUL", name,
                    name.size(), kMaxCommonName));
  }
  const std::vector<unsigned char> bytes(name.begin(), name.end());
  if (X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                 bytes.data(), static_cast<int>(bytes.size()), -1, 0) != 1) {
    return absl::InvalidArgumentError(
        fmt::format("cannot use the common name ({}); give it in UTF-8", TakeError()));
  }
  return absl::OkStatus();
}

void SetRandomSerial(X509* certificate) {
  const Owned<BIGNUM, BN_free> serial(BN_new());
  Must(BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1);
  Must(BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr);
}

void SetTime(ASN1_TIME* field, sys_seconds time) {
  Must(ASN1_TIME_set(field, time.time_since_epoch().count()) != nullptr);
}

// A new key, and a certificate for it that still lacks its extensions and signature.
absl::StatusOr<Identity> NewUnsigned(std::string_view common_name, WallTime now,
                                     Duration lifetime) {
  if (lifetime < seconds(1)) {
    return absl::InvalidArgumentError("a certificate's lifetime must be a second or more");
  }
  Identity draft{Certificate(X509_new()), PrivateKey(EVP_EC_gen("P-256"))};
  Must(draft.certificate && draft.key);
  X509* certificate = draft.certificate.get();
  QUORATE_RETURN_IF_ERROR(SetCommonName(certificate, common_name));
  Must(X509_set_version(certificate, X509_VERSION_3) == 1);
  Must(X509_set_pubkey(certificate, draft.key.get()) == 1);
  SetRandomSerial(certificate);
  SetTime(X509_getm_notBefore(certificate), floor<seconds>(now) - kBackdate);
  SetTime(X509_getm_notAfter(certificate), floor<seconds>(now) + floor<seconds>(lifetime));
  return draft;
}

// `value` is in OpenSSL's configuration syntax, so it must never hold a caller's text.
void AddExtension(X509* certificate, X509* issuer, int nid, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, nid, value));
  Must(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

bool AddAltName(const AltNames& names, int type, const std::string& text) {
  if (HasNul(text)) return false;
  GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, type, text.c_str(), 0);
  return name != nullptr && sk_GENERAL_NAME_push(names.get(), name) > 0;
}

absl::Status SetAltNames(X509* certificate, const LeafRequest& request) {
  if (request.dns_names.empty() && request.ip_addresses.empty()) {
    if (request.usage == Usage::kClient) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "a server's certificate needs a DNS name or an IP address: clients ignore the common name");
  }
  const AltNames names(GENERAL_NAMES_new());
  for (const std::string& name : request.dns_names) {
    if (IsDnsName(name) && AddAltName(names, GEN_DNS, name)) continue;
    return absl::InvalidArgumentError(fmt::format(
        "\"{}\" is not a DNS name; give up to {} characters, as labels of 1 to {} letters, digits "
        "and inner hyphens with dots between them",
        name, kMaxDnsName, kMaxDnsLabel));
  }
  for (const std::string& address : request.ip_addresses) {
    if (AddAltName(names, GEN_IPADD, address)) continue;
    return absl::InvalidArgumentError(
        fmt::format("\"{}\" is not an IP address ({}); write it like 10.0.0.1 or fd00::1", address,
                    TakeError()));
  }
  Must(X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0) == 1);
  return absl::OkStatus();
}

const char* ExtendedKeyUsage(Usage usage) {
  if (usage == Usage::kServer) return "serverAuth";
  return usage == Usage::kClient ? "clientAuth" : "serverAuth,clientAuth";
}

absl::Status CheckCanSign(const CertificateInfo& ca, WallTime now) {
  if (!ca.is_ca) {
    return absl::InvalidArgumentError(fmt::format(
        "the certificate of \"{}\" may not sign others; give one with CA:TRUE and keyCertSign",
        ca.common_name));
  }
  if (ca.not_after <= floor<seconds>(now)) {
    return absl::InvalidArgumentError(
        fmt::format("the CA \"{}\" has expired; replace it", ca.common_name));
  }
  return absl::OkStatus();
}

absl::StatusOr<KeyPair> Sign(const Identity& draft, const Identity& signer) {
  X509* certificate = draft.certificate.get();
  Must(X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1);
  if (X509_sign(certificate, signer.key.get(), EVP_sha256()) <= 0) {
    return absl::InvalidArgumentError(
        fmt::format("cannot sign with the CA's key ({}); give an ECDSA or RSA key", TakeError()));
  }
  return WriteIdentity(draft);
}

}  // namespace

bool IsDnsName(std::string_view name) {
  if (name.size() > kMaxDnsName) return false;
  if (name.starts_with("*.")) name.remove_prefix(2);
  const std::vector<absl::string_view> labels = absl::StrSplit(AbslView(name), '.');
  return std::ranges::all_of(labels, IsDnsLabel);
}

std::string FitCommonName(std::string_view name) {
  if (name.size() <= kMaxCommonName) return std::string(name);
  const std::string suffix = fmt::format("-{:016x}", Checksum(name));
  return std::string(CutUtf8(name, kMaxCommonName - suffix.size())) + suffix;
}

absl::StatusOr<KeyPair> NewCa(std::string_view common_name, WallTime now, Duration lifetime) {
  QUORATE_ASSIGN_OR_RETURN(const Identity draft, NewUnsigned(common_name, now, lifetime));
  X509* self = draft.certificate.get();
  AddExtension(self, self, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  AddExtension(self, self, NID_key_usage, "critical,keyCertSign,cRLSign");
  AddExtension(self, self, NID_subject_key_identifier, "hash");
  return Sign(draft, draft);
}

absl::StatusOr<KeyPair> Issue(const KeyPair& ca, const LeafRequest& request, WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(const Identity signer, ReadIdentity(ca));
  X509* issuer = signer.certificate.get();
  const CertificateInfo issuer_info = InfoOf(issuer);
  QUORATE_RETURN_IF_ERROR(CheckCanSign(issuer_info, now));

  QUORATE_ASSIGN_OR_RETURN(const Identity draft,
                           NewUnsigned(request.common_name, now, request.lifetime));
  X509* leaf = draft.certificate.get();
  if (ASN1_TIME_compare(X509_get0_notAfter(leaf), X509_get0_notAfter(issuer)) > 0) {
    SetTime(X509_getm_notAfter(leaf), issuer_info.not_after);
  }
  QUORATE_RETURN_IF_ERROR(SetAltNames(leaf, request));
  AddExtension(leaf, issuer, NID_basic_constraints, "critical,CA:FALSE");
  AddExtension(leaf, issuer, NID_key_usage, "critical,digitalSignature");
  AddExtension(leaf, issuer, NID_ext_key_usage, ExtendedKeyUsage(request.usage));
  AddExtension(leaf, issuer, NID_subject_key_identifier, "hash");
  AddExtension(leaf, issuer, NID_authority_key_identifier, "keyid,issuer");
  return Sign(draft, signer);
}

}  // namespace quorate::pki
