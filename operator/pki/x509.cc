#include "operator/pki/x509.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <ctime>

#include "member/common/base/check.h"
#include "member/common/base/pem.h"
#include "member/common/net/certificate_names.h"

namespace quorate::pki {
namespace {

using Buffer = Owned<BIO, BIO_free>;

std::string TextOf(const Buffer& buffer) {
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(buffer.get(), &data));
  return {data, size};
}

std::string Utf8Of(const ASN1_STRING* text) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  ASN1_STRING_print_ex(buffer.get(), text, ASN1_STRFLGS_UTF8_CONVERT);
  return TextOf(buffer);
}

std::string CommonNameOf(const X509_NAME* name) {
  const int index = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
  return index < 0 ? "" : Utf8Of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)));
}

std::chrono::sys_seconds TimeOf(const ASN1_TIME* time) {
  std::tm fields{};
  ASN1_TIME_to_tm(time, &fields);
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&fields)));
}

}  // namespace

std::string TakeError() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "no reason given" : reason;
}

absl::StatusOr<std::vector<Certificate>> ReadCertificates(std::string_view pem) {
  PemChain chain = ReadPemChain(ReaderOf(pem).get());
  std::vector<Certificate> certificates;
  for (auto& each : chain.certificates) certificates.emplace_back(each.release());
  const std::string reason = TakeError();
  if (chain.complete && !certificates.empty()) return certificates;
  return absl::InvalidArgumentError(fmt::format(
      "cannot read certificate {} ({}); give PEM text from -----BEGIN CERTIFICATE----- to "
      "-----END CERTIFICATE-----",
      certificates.size() + 1, reason));
}

absl::StatusOr<Identity> ReadIdentity(const KeyPair& pair) {
  QUORATE_ASSIGN_OR_RETURN(auto certificates, ReadCertificates(pair.certificate));
  Certificate& certificate = certificates.front();
  PrivateKey key(PEM_read_bio_PrivateKey(ReaderOf(pair.key).get(), nullptr, NoPassword, nullptr));
  if (!key) {
    return absl::InvalidArgumentError(fmt::format(
        "cannot read the private key ({}); give it as PEM text, with no passphrase", TakeError()));
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    return absl::InvalidArgumentError(fmt::format(
        "the private key does not belong to the certificate of \"{}\"; give the key that the "
        "certificate was made for",
        InfoOf(certificate.get()).common_name));
  }
  return Identity{std::move(certificate), std::move(key)};
}

std::string WriteCertificate(const X509* certificate) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  const int written = PEM_write_bio_X509(buffer.get(), certificate);
  QUORATE_CHECK(written == 1, "cannot write PEM: {}", TakeError());
  return TextOf(buffer);
}

KeyPair WriteIdentity(const Identity& identity) {
  const Buffer key(BIO_new(BIO_s_mem()));
  const int written = PEM_write_bio_PrivateKey(key.get(), identity.key.get(), nullptr, nullptr, 0,
                                               nullptr, nullptr);
  QUORATE_CHECK(written == 1, "cannot write PEM: {}", TakeError());
  return {WriteCertificate(identity.certificate.get()), TextOf(key)};
}

CertificateInfo InfoOf(X509* certificate) {
  CertificateInfo info{.common_name = CommonNameOf(X509_get_subject_name(certificate)),
                       .issuer = CommonNameOf(X509_get_issuer_name(certificate)),
                       .is_ca = X509_check_ca(certificate) == 1,
                       .not_before = TimeOf(X509_get0_notBefore(certificate)),
                       .not_after = TimeOf(X509_get0_notAfter(certificate))};
  const AltNames names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS) info.dns_names.push_back(Utf8Of(name->d.dNSName));
    if (name->type == GEN_IPADD) {
      info.ip_addresses.push_back(net::IpText(net::BytesOf(name->d.iPAddress)));
    }
  }
  return info;
}

}  // namespace quorate::pki
