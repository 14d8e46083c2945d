#include "member/common/net/parsed_certificate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

#include "member/common/base/quote.h"

namespace quorate::net {
namespace {

absl::Status Unparsable(std::string_view reason) {
  return absl::InvalidArgumentError(AbslView(reason));
}

// Never empty, and different for different OIDs. It is hex if OpenSSL finds the OID too long.
std::string DottedOid(const ASN1_OBJECT* object) {
  const int size = OBJ_obj2txt(nullptr, 0, object, 1);
  if (size <= 0) {
    return "#" + absl::BytesToHexString(
                     {reinterpret_cast<const char*>(OBJ_get0_data(object)), OBJ_length(object)});
  }
  std::string text(size, '\0');
  OBJ_obj2txt(text.data(), static_cast<int>(text.size()) + 1, object, 1);
  return text;
}

std::string DerOf(const X509_NAME* name) {
  const unsigned char* bytes = nullptr;
  size_t size = 0;
  if (X509_NAME_get0_der(name, &bytes, &size) != 1) return "";
  return {reinterpret_cast<const char*>(bytes), size};
}

std::string NameForLog(const X509_NAME* name) {
  const std::shared_ptr<BIO> buffer(BIO_new(BIO_s_mem()), BIO_free);
  X509_NAME_print_ex(buffer.get(), name, 0, XN_FLAG_RFC2253);
  std::array<char, 200> text;
  const int size = BIO_read(buffer.get(), text.data(), text.size());
  return Quoted({text.data(), static_cast<size_t>(std::max(size, 0))});
}

// OpenSSL has already checked the encoding of the Unicode types.
bool IsValidAttribute(const ASN1_STRING* value) {
  const auto only = [value](auto allowed) { return std::ranges::all_of(BytesOf(value), allowed); };
  switch (ASN1_STRING_type(value)) {
    case V_ASN1_UTF8STRING:
    case V_ASN1_BMPSTRING:
    case V_ASN1_T61STRING:
      return true;
    case V_ASN1_IA5STRING:
      return only(absl::ascii_isascii);
    case V_ASN1_NUMERICSTRING:
      return only([](char c) { return absl::ascii_isdigit(c) || c == ' '; });
    case V_ASN1_PRINTABLESTRING:
      return only([](char c) {
        constexpr std::string_view kSigns = " '()+,-./:=?*&";
        return absl::ascii_isalnum(c) || kSigns.find(c) != kSigns.npos;
      });
    default:
      return false;
  }
}

absl::Status CheckAttributes(const X509_NAME* name) {
  for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
    if (!IsValidAttribute(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, i)))) {
      return Unparsable("its subject or issuer has a value that its string type does not allow");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCurve(const X509* certificate) {
  ASN1_OBJECT* type = nullptr;
  const unsigned char* point = nullptr;
  int size = 0;
  X509_ALGOR* algorithm = nullptr;
  X509_PUBKEY_get0_param(&type, &point, &size, &algorithm, X509_get_X509_PUBKEY(certificate));
  if (OBJ_obj2nid(type) != NID_X9_62_id_ecPublicKey) return absl::OkStatus();
  int form = 0;
  const void* curve = nullptr;
  X509_ALGOR_get0(nullptr, &form, &curve, algorithm);
  constexpr int kCurves[] = {NID_secp224r1, NID_X9_62_prime256v1, NID_secp384r1, NID_secp521r1};
  if (form != V_ASN1_OBJECT ||
      std::ranges::count(kCurves, OBJ_obj2nid(static_cast<const ASN1_OBJECT*>(curve))) == 0) {
    return Unparsable("its key is not on a named NIST curve; use P-256, P-384 or P-521");
  }
  constexpr unsigned char kUncompressed = 4;
  if (size == 0 || point[0] != kUncompressed) return Unparsable("its key is a compressed point");
  return absl::OkStatus();
}

// Returns false if `number` is present, and negative or huge.
bool ReadCount(const ASN1_INTEGER* number, std::optional<int64_t>& count) {
  if (number == nullptr) return true;
  return ASN1_INTEGER_get_int64(&count.emplace(), number) == 1 && *count >= 0;
}

// Each of these returns false if the extension is malformed.

bool ReadKeyUsage(const ASN1_BIT_STRING& bits, ParsedCertificate& parsed) {
  constexpr int kKnownBits = 9;
  constexpr int kCertSignBit = 5;
  bool any = false;
  for (int i = 0; i < kKnownBits; ++i) any = any || ASN1_BIT_STRING_get_bit(&bits, i) == 1;
  parsed.signs_certificates = !any || ASN1_BIT_STRING_get_bit(&bits, kCertSignBit) == 1;
  return true;
}

bool ReadExtendedKeyUsage(const EXTENDED_KEY_USAGE& usages, ParsedCertificate& parsed) {
  std::set<int> listed;
  for (int i = 0; i < sk_ASN1_OBJECT_num(&usages); ++i) {
    listed.insert(OBJ_obj2nid(sk_ASN1_OBJECT_value(&usages, i)));
  }
  const bool any = listed.empty() || listed.contains(NID_anyExtendedKeyUsage);
  parsed.for_servers = any || listed.contains(NID_server_auth);
  parsed.for_clients = any || listed.contains(NID_client_auth);
  return true;
}

bool ReadBasicConstraints(const BASIC_CONSTRAINTS& constraints, ParsedCertificate& parsed) {
  parsed.is_ca = constraints.ca != 0;
  return ReadCount(constraints.pathlen, parsed.max_path_length);
}

bool ReadAltNames(const GENERAL_NAMES& names, ParsedCertificate& parsed) {
  for (int i = 0; i < sk_GENERAL_NAME_num(&names); ++i) {
    parsed.names.Add(*sk_GENERAL_NAME_value(&names, i));
  }
  return AreValidNames(parsed.names);
}

bool ReadNameConstraints(const NAME_CONSTRAINTS& extension, ParsedCertificate& parsed) {
  const auto read = [](const STACK_OF(GENERAL_SUBTREE) * subtrees, CertificateNames & names) {
    for (int i = 0; i < sk_GENERAL_SUBTREE_num(subtrees); ++i) {
      names.Add(*sk_GENERAL_SUBTREE_value(subtrees, i)->base);
    }
    return sk_GENERAL_SUBTREE_num(subtrees) > 0;
  };
  NameConstraints& constraints = parsed.constraints.emplace();
  const bool permits = read(extension.permittedSubtrees, constraints.permitted);
  const bool excludes = read(extension.excludedSubtrees, constraints.excluded);
  return (permits || excludes) && AreValidConstraints(constraints.permitted) &&
         AreValidConstraints(constraints.excluded);
}

// Null unless `der` starts with a SEQUENCE.
std::shared_ptr<ASN1_SEQUENCE_ANY> DecodeSequence(const ASN1_STRING* der) {
  const unsigned char* bytes = ASN1_STRING_get0_data(der);
  return {d2i_ASN1_SEQUENCE_ANY(nullptr, &bytes, ASN1_STRING_length(der)),
          [](ASN1_SEQUENCE_ANY* items) { sk_ASN1_TYPE_pop_free(items, ASN1_TYPE_free); }};
}

// Only each policy's OID is read. OpenSSL's own type would refuse odd qualifiers, which Go ignores.
bool ReadPolicies(X509_EXTENSION* extension, ParsedCertificate& parsed) {
  const auto policies = DecodeSequence(X509_EXTENSION_get_data(extension));
  for (int i = 0; i < sk_ASN1_TYPE_num(policies.get()); ++i) {
    const ASN1_TYPE* policy = sk_ASN1_TYPE_value(policies.get(), i);
    if (policy->type != V_ASN1_SEQUENCE) return false;
    const auto fields = DecodeSequence(policy->value.sequence);
    const ASN1_TYPE* id = sk_ASN1_TYPE_value(fields.get(), 0);
    if (id == nullptr || id->type != V_ASN1_OBJECT) return false;
    if (!parsed.policies.asserted.insert(DottedOid(id->value.object)).second) return false;
  }
  return policies != nullptr;
}

// Go refuses a name that is relative to the issuer. OpenSSL would copy the issuer's name for each,
// which lets one certificate from a stranger take a gigabyte.
bool ReadCrlPoints(const CRL_DIST_POINTS& points, ParsedCertificate& /*parsed*/) {
  constexpr int kFullName = 0;
  for (int i = 0; i < sk_DIST_POINT_num(&points); ++i) {
    const DIST_POINT_NAME* name = sk_DIST_POINT_value(&points, i)->distpoint;
    if (name != nullptr && name->type != kFullName) return false;
  }
  return true;
}

bool ReadPolicyMappings(const POLICY_MAPPINGS& mappings, ParsedCertificate& parsed) {
  for (int i = 0; i < sk_POLICY_MAPPING_num(&mappings); ++i) {
    const POLICY_MAPPING* mapping = sk_POLICY_MAPPING_value(&mappings, i);
    parsed.policies.mappings.emplace_back(DottedOid(mapping->issuerDomainPolicy),
                                          DottedOid(mapping->subjectDomainPolicy));
  }
  return true;
}

bool ReadPolicyConstraints(const POLICY_CONSTRAINTS& constraints, ParsedCertificate& parsed) {
  return ReadCount(constraints.requireExplicitPolicy, parsed.policies.require_explicit) &&
         ReadCount(constraints.inhibitPolicyMapping, parsed.policies.inhibit_mapping);
}

bool ReadInhibitAnyPolicy(const ASN1_INTEGER& count, ParsedCertificate& parsed) {
  return ReadCount(&count, parsed.policies.inhibit_any);
}

template <typename T>
bool ReadNothing(const T& /*value*/, ParsedCertificate& /*parsed*/) {
  return true;
}

// `T` must be the type into which OpenSSL decodes this extension.
template <typename T>
bool DecodeExtension(X509_EXTENSION* extension, bool (*read)(const T&, ParsedCertificate&),
                     ParsedCertificate& parsed) {
  void* value = X509V3_EXT_d2i(extension);
  if (value == nullptr) return false;
  const bool valid = read(*static_cast<const T*>(value), parsed);
  ASN1_item_free(static_cast<ASN1_VALUE*>(value), ASN1_ITEM_ptr(X509V3_EXT_get(extension)->it));
  return valid;
}

// Returns false if the extension is malformed.
bool ReadExtension(X509_EXTENSION* extension, ParsedCertificate& parsed) {
  const ASN1_OBJECT* oid = X509_EXTENSION_get_object(extension);
  const bool critical = X509_EXTENSION_get_critical(extension) == 1;
  const auto decode = [&](auto read) { return DecodeExtension(extension, read, parsed); };
  bool handled = false;
  switch (OBJ_obj2nid(oid)) {
    case NID_key_usage:
      return decode(ReadKeyUsage);
    case NID_ext_key_usage:
      return decode(ReadExtendedKeyUsage);
    case NID_basic_constraints:
      return decode(ReadBasicConstraints);
    case NID_certificate_policies:
      return ReadPolicies(extension, parsed);
    case NID_policy_mappings:
      return decode(ReadPolicyMappings);
    case NID_policy_constraints:
      return decode(ReadPolicyConstraints);
    case NID_inhibit_any_policy:
      return decode(ReadInhibitAnyPolicy);
    case NID_crl_distribution_points:
      return decode(ReadCrlPoints);
    // RFC 5280 forbids marking these three as critical.
    case NID_subject_key_identifier:
      return !critical && decode(&ReadNothing<ASN1_OCTET_STRING>);
    case NID_authority_key_identifier:
      return !critical && decode(&ReadNothing<AUTHORITY_KEYID>);
    case NID_info_access:
      return !critical && decode(&ReadNothing<AUTHORITY_INFO_ACCESS>);
    case NID_subject_alt_name:
      if (!decode(ReadAltNames)) return false;
      handled = !parsed.names.empty();
      break;
    case NID_name_constraints:
      if (!decode(ReadNameConstraints)) return false;
      handled = !parsed.constraints->permitted.has_other_types &&
                !parsed.constraints->excluded.has_other_types;
      break;
    default:
      break;
  }
  if (critical && !handled) parsed.unhandled_extension = DottedOid(oid);
  return true;
}

}  // namespace

absl::StatusOr<ParsedCertificate> ParsedCertificate::From(X509* x509) {
  const auto version = X509_get_version(x509);
  if (version < X509_VERSION_1 || version > X509_VERSION_3) {
    return Unparsable("its version is unknown");
  }
  QUORATE_RETURN_IF_ERROR(CheckAttributes(X509_get_subject_name(x509)));
  QUORATE_RETURN_IF_ERROR(CheckAttributes(X509_get_issuer_name(x509)));
  QUORATE_RETURN_IF_ERROR(CheckCurve(x509));
  ParsedCertificate parsed;
  parsed.x509 = x509;
  parsed.subject = DerOf(X509_get_subject_name(x509));
  parsed.issuer = DerOf(X509_get_issuer_name(x509));
  // Go ignores the extensions of an older version, which must have none. OpenSSL would read them.
  if (version != X509_VERSION_3 &&
      X509_get_ext_by_NID(x509, NID_crl_distribution_points, -1) >= 0) {
    return Unparsable("it has extensions, but is not of version 3");
  }
  if (version != X509_VERSION_3) return parsed;

  std::set<std::string> seen;
  for (int i = 0; i < X509_get_ext_count(x509); ++i) {
    X509_EXTENSION* extension = X509_get_ext(x509, i);
    const std::string oid = DottedOid(X509_EXTENSION_get_object(extension));
    if (!seen.insert(oid).second) {
      return Unparsable(fmt::format("it has the extension {:.64} twice", oid));
    }
    if (!ReadExtension(extension, parsed)) {
      return Unparsable(fmt::format("its extension {} is malformed, or wrongly marked as critical",
                                    OBJ_nid2sn(OBJ_obj2nid(X509_EXTENSION_get_object(extension)))));
    }
  }
  return parsed;
}

std::string DescribeCertificate(const X509* certificate) {
  constexpr size_t kMaxSerialBytes = 20;
  const std::string_view serial = BytesOf(X509_get0_serialNumber(certificate));
  return fmt::format("{} (serial {}, issuer {})", NameForLog(X509_get_subject_name(certificate)),
                     absl::BytesToHexString(AbslView(serial.substr(0, kMaxSerialBytes))),
                     NameForLog(X509_get_issuer_name(certificate)));
}

}  // namespace quorate::net
