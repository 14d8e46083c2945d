// Smart pointers for OpenSSL's objects, and conversion to and from PEM. For this folder only.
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
struct Deleter {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using Owned = std::unique_ptr<T, Deleter<Free>>;

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using AltNames = Owned<GENERAL_NAMES, GENERAL_NAMES_free>;

struct Identity {
  Certificate certificate;
  PrivateKey key;
};

// Returns the reason for this thread's latest OpenSSL error, and clears the thread's error queue.
// Errors left in the queue would make a later TLS call on the thread appear to fail.
std::string TakeError();

// Fails if `pem` has no certificate.
absl::StatusOr<std::vector<Certificate>> ReadCertificates(std::string_view pem);

// The first certificate, and the key, which must be that certificate's.
absl::StatusOr<Identity> ReadIdentity(const KeyPair& pair);

std::string WriteCertificate(const X509* certificate);
KeyPair WriteIdentity(const Identity& identity);

CertificateInfo InfoOf(X509* certificate);

}  // namespace quorate::pki
