// OpenSSL's objects with owners, and their PEM form. For this folder only.
#pragma once

#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"
#include "operator/pki/pki.h"

namespace quorate::pki {

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freer<Free>>;

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using AltNames = Owned<GENERAL_NAMES, GENERAL_NAMES_free>;

struct Identity {
  Certificate certificate;
  PrivateKey key;
};

// The reason for this thread's latest failure. It empties the thread's error queue, whose
// leftovers would make a later TLS call on the thread look failed.
std::string TakeError();

// At least one.
absl::StatusOr<std::vector<Certificate>> ReadCertificates(std::string_view pem);

// The first certificate, and the key, which must be that certificate's.
absl::StatusOr<Identity> ReadIdentity(const KeyPair& pair);

std::string WriteCertificate(const X509* certificate);
KeyPair WriteIdentity(const Identity& identity);

// Empty unless the bytes are an IPv4 or an IPv6 address.
std::string AddressOf(const ASN1_OCTET_STRING* bytes);

CertificateInfo InfoOf(X509* certificate);

}  // namespace quorate::pki
