#include "member/common/net/tls_verification.h"

#include <absl/strings/str_split.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "member/common/base/check.h"
#include "member/common/base/pem.h"
#include "member/common/net/chain_verification.h"
#include "member/common/net/parsed_certificate.h"

namespace quorate::net {
namespace {

struct VerificationState {
  std::string host;
  std::string refusal;
};

int VerificationStateIndex() {
  static const int kIndex = SSL_get_ex_new_index(
      0, nullptr, nullptr, nullptr, [](void*, void* state, CRYPTO_EX_DATA*, int, auto, void*) {
        delete static_cast<VerificationState*>(state);
      });
  return kIndex;
}

VerificationState& VerificationStateOf(SSL* ssl) {
  const int index = VerificationStateIndex();
  if (SSL_get_ex_data(ssl, index) == nullptr) {
    const int set = SSL_set_ex_data(ssl, index, new VerificationState);
    QUORATE_CHECK(set == 1, "no memory for a TLS session");
  }
  return *static_cast<VerificationState*>(SSL_get_ex_data(ssl, index));
}

std::vector<std::string> PathsOr(const char* variable, std::vector<std::string> defaults) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return defaults;
  return absl::StrSplit(value, ':');
}

std::vector<std::filesystem::path> SystemCaFiles() {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  std::error_code error;
  for (const std::string& bundle :
       PathsOr("SSL_CERT_FILE",
               {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                "/etc/ssl/ca-bundle.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                "/etc/ssl/cert.pem"})) {
    if (files.empty() && fs::is_regular_file(bundle, error)) files.emplace_back(bundle);
  }
  for (const std::string& folder :
       PathsOr("SSL_CERT_DIR", {"/etc/ssl/certs", "/etc/pki/tls/certs"})) {
    for (fs::directory_iterator each(folder, error); each != fs::directory_iterator();
         each.increment(error)) {
      if (each->is_regular_file(error)) files.push_back(each->path());
    }
  }
  return files;
}

// Files and blocks that are not certificates are skipped.
void AddSystemCas(X509_STORE* store) {
  ERR_set_mark();
  // Most CAs are in three files, and decoding is slow.
  std::set<std::string> seen;
  for (const std::filesystem::path& path : SystemCaFiles()) {
    const std::shared_ptr<BIO> file(BIO_new_file(path.c_str(), "r"), BIO_free);
    unsigned char* der = nullptr;
    long size = 0;
    while (file && PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509, file.get(), NoPassword,
                                      nullptr) == 1) {
      if (seen.emplace(reinterpret_cast<const char*>(der), size).second) {
        const unsigned char* next = der;
        const std::shared_ptr<X509> ca(d2i_X509(nullptr, &next, size), X509_free);
        if (ca) X509_STORE_add_cert(store, ca.get());
      }
      OPENSSL_free(der);
    }
  }
  ERR_pop_to_mark();
}

// Asks the session's own callback, which knows the revocation lists and the allowed names.
std::optional<ChainRefusal> AskSession(X509_STORE_CTX* check,
                                       const std::vector<X509*>& certificates) {
  for (size_t i = 0; i < certificates.size(); ++i) {
    X509_STORE_CTX_set_current_cert(check, certificates[i]);
    X509_STORE_CTX_set_error_depth(check, static_cast<int>(i));
    if (X509_STORE_CTX_get_verify_cb(check)(1, check) == 1) continue;
    const int code = X509_STORE_CTX_get_error(check);
    return ChainRefusal{code, DescribeCertificate(certificates[i]),
                        code == X509_V_ERR_APPLICATION_VERIFICATION
                            ? "it has none of the allowed names"
                            : X509_verify_cert_error_string(code)};
  }
  return std::nullopt;
}

std::optional<ChainRefusal> JudgeHandshake(SSL* ssl, X509_STORE_CTX* check) {
  std::vector<X509*> certificates = {X509_STORE_CTX_get0_cert(check)};
  const STACK_OF(X509)* sent = X509_STORE_CTX_get0_untrusted(check);
  for (int i = 1; i < sk_X509_num(sent); ++i) certificates.push_back(sk_X509_value(sent, i));
  ChainRequirements requirements{.role = CertificateRole::kClient, .now = std::time(nullptr)};
  if (SSL_is_server(ssl) == 0) {
    requirements.role = CertificateRole::kServer;
    requirements.host = VerificationStateOf(ssl).host;
  }
  const auto result = VerifyChain(certificates, X509_STORE_CTX_get0_store(check), requirements);
  if (const auto* refusal = std::get_if<ChainRefusal>(&result)) return *refusal;
  // The rest of the chain was sent.
  certificates.push_back(std::get<VerifiedChain>(result).back().get());
  return AskSession(check, certificates);
}

template <TrustedCas kCas>
int VerifyHandshake(X509_STORE_CTX* check, void* /*argument*/) {
  auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
  OverlookKeyUsage(X509_STORE_CTX_get0_cert(check));
  if (SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE) {
    // The handshake continues, and the certificate identifies nobody.
    X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_UNTRUSTED);
    return 0;
  }
  X509_STORE* store = X509_STORE_CTX_get0_store(check);
  if (kCas == TrustedCas::kSystem && sk_X509_OBJECT_num(X509_STORE_get0_objects(store)) <= 0) {
    AddSystemCas(store);
  }
  const std::optional<ChainRefusal> refusal = JudgeHandshake(ssl, check);
  X509_STORE_CTX_set_error(check, refusal ? refusal->code : X509_V_OK);
  if (!refusal) return 1;
  VerificationStateOf(ssl).refusal =
      fmt::format("certificate {}: {}", refusal->certificate, refusal->reason);
  return 0;
}

// OpenSSL would not send a bundle in which any certificate is weak, even one that no chain needs.
// The receiver judges those. Our own key must still be strong.
int AllowAnyBundle(const SSL* ssl, const SSL_CTX* context, int operation, int bits, int nid,
                   void* other, void* argument) {
  static const auto kDefault = [] {
    const std::shared_ptr<SSL_CTX> plain(SSL_CTX_new(TLS_method()), SSL_CTX_free);
    QUORATE_CHECK(plain != nullptr, "cannot set up TLS");
    return SSL_CTX_get_security_callback(plain.get());
  }();
  if (operation == SSL_SECOP_CA_KEY || operation == SSL_SECOP_CA_MD) return 1;
  return kDefault(ssl, context, operation, bits, nid, other, argument);
}

}  // namespace

void UseChainVerification(SSL_CTX* context, TrustedCas cas) {
  SSL_CTX_set_cert_verify_callback(context,
                                   cas == TrustedCas::kSystem
                                       ? &VerifyHandshake<TrustedCas::kSystem>
                                       : &VerifyHandshake<TrustedCas::kOwn>,
                                   nullptr);
  SSL_CTX_set_security_callback(context, AllowAnyBundle);
}

void ExpectHost(SSL* ssl, const std::string& host) { VerificationStateOf(ssl).host = host; }

std::string RefusalOf(const SSL* ssl) {
  const void* state = SSL_get_ex_data(ssl, VerificationStateIndex());
  return state == nullptr ? "" : static_cast<const VerificationState*>(state)->refusal;
}

void OverlookKeyUsage(X509* leaf) {
  const int index = X509_get_ext_by_NID(leaf, NID_key_usage, -1);
  if (index < 0) return;
  X509_EXTENSION* extension = X509_get_ext(leaf, index);
  // A malformed extension stays, so that it is refused.
  auto* usage = static_cast<ASN1_BIT_STRING*>(X509V3_EXT_d2i(extension));
  if (usage == nullptr) return;
  ASN1_BIT_STRING_free(usage);
  constexpr unsigned char kDigitalSignature[] = {V_ASN1_BIT_STRING, 2, 7, 0x80};
  ASN1_OCTET_STRING_set(X509_EXTENSION_get_data(extension), kDigitalSignature,
                        sizeof kDigitalSignature);
}

}  // namespace quorate::net
