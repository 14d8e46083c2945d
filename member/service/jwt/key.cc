#include "member/service/jwt/key.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "member/common/base/disk.h"
#include "member/common/base/log.h"
#include "member/common/base/pem.h"
#include "member/common/base/quote.h"
#include "member/common/base/text_file.h"
#include "member/common/net/certificates.h"

namespace quorate::service {

struct JwtKey::Method {
  std::string_view name;
  int key_type;
  std::string_view key_description;
  // Null if the method has a built-in digest.
  const char* digest;
  // For ECDSA.
  int curve_bits = 0;

  bool pss() const { return name.starts_with("PS"); }
  int curve_bytes() const { return (curve_bits + 7) / 8; }
};

namespace {

using Key = std::shared_ptr<EVP_PKEY>;
using Method = JwtKey::Method;

constexpr Method kMethods[] = {
    {"RS256", EVP_PKEY_RSA, "an RSA key", "SHA256"},
    {"RS384", EVP_PKEY_RSA, "an RSA key", "SHA384"},
    {"RS512", EVP_PKEY_RSA, "an RSA key", "SHA512"},
    {"PS256", EVP_PKEY_RSA, "an RSA key", "SHA256"},
    {"PS384", EVP_PKEY_RSA, "an RSA key", "SHA384"},
    {"PS512", EVP_PKEY_RSA, "an RSA key", "SHA512"},
    {"ES256", EVP_PKEY_EC, "a P-256 key", "SHA256", 256},
    {"ES384", EVP_PKEY_EC, "a P-384 key", "SHA384", 384},
    {"ES512", EVP_PKEY_EC, "a P-521 key", "SHA512", 521},
    {"EdDSA", EVP_PKEY_ED25519, "an Ed25519 key", nullptr},
    {"HS256", EVP_PKEY_HMAC, "a secret", "SHA256"},
    {"HS384", EVP_PKEY_HMAC, "a secret", "SHA384"},
    {"HS512", EVP_PKEY_HMAC, "a secret", "SHA512"},
};

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* Buffer(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

absl::StatusOr<Key> ReadSecret(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const std::string secret, SystemDisk().Read(path));
  if (secret.empty())
    return absl::InvalidArgumentError(fmt::format("{} is empty; write a secret into it", path));
  // Stripping these bytes would make etcd's tokens invalid here, and our tokens invalid in etcd.
  if (StripBomAndNewlines(secret) != secret || secret.starts_with("\xFF\xFE")) {
    LogWarning(
        "line end or byte order mark is part of the JWT secret, as in etcd, so every member needs "
        "the same bytes file={}",
        path);
  }
  return Key(EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, nullptr, Bytes(secret), secret.size()),
             EVP_PKEY_free);
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(std::string pem, SystemDisk().Read(path));
  QUORATE_RETURN_IF_ERROR(CheckPem(path, pem));
  return pem;
}

absl::StatusOr<Key> ReadPrivateKey(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const std::string pem, ReadPem(path));
  EVP_PKEY* key = PEM_read_bio_PrivateKey(ReaderOf(pem).get(), nullptr, NoPassword, nullptr);
  if (key == nullptr) return net::BadPemFile(path, "an unencrypted private key");
  return Key(key, EVP_PKEY_free);
}

absl::StatusOr<Key> ReadPublicKey(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const std::string pem, ReadPem(path));
  EVP_PKEY* key = PEM_read_bio_PUBKEY(ReaderOf(pem).get(), nullptr, NoPassword, nullptr);
  if (key == nullptr) {
    const std::shared_ptr<X509> certificate(
        PEM_read_bio_X509(ReaderOf(pem).get(), nullptr, NoPassword, nullptr), X509_free);
    if (certificate) key = X509_get_pubkey(certificate.get());
  }
  if (key == nullptr) return net::BadPemFile(path, "a public key or a certificate");
  ERR_clear_error();
  return Key(key, EVP_PKEY_free);
}

// OpenSSL encodes ECDSA's two numbers in DER. A token has them concatenated, each padded to
// `width`.
std::string DerToRaw(std::string_view der, int width) {
  const unsigned char* cursor = Bytes(der);
  const std::shared_ptr<ECDSA_SIG> numbers(d2i_ECDSA_SIG(nullptr, &cursor, std::ssize(der)),
                                           ECDSA_SIG_free);
  std::string raw(2 * static_cast<size_t>(width), '\0');
  BN_bn2binpad(ECDSA_SIG_get0_r(numbers.get()), Buffer(raw), width);
  BN_bn2binpad(ECDSA_SIG_get0_s(numbers.get()), Buffer(raw) + width, width);
  return raw;
}

// Empty if `raw` has the wrong length.
std::string RawToDer(std::string_view raw, int width) {
  if (raw.size() != 2 * static_cast<size_t>(width)) return "";
  const std::shared_ptr<ECDSA_SIG> numbers(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(numbers.get(), BN_bin2bn(Bytes(raw), width, nullptr),
                 BN_bin2bn(Bytes(raw) + width, width, nullptr));
  std::string der(i2d_ECDSA_SIG(numbers.get(), nullptr), '\0');
  unsigned char* cursor = Buffer(der);
  i2d_ECDSA_SIG(numbers.get(), &cursor);
  return der;
}

// `init` is OpenSSL's call for signing or for verifying. Null on failure.
std::shared_ptr<EVP_MD_CTX> Begin(decltype(EVP_DigestSignInit_ex) init, const Method& method,
                                  EVP_PKEY* key, int pss_salt) {
  std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* settings = nullptr;
  if (init(context.get(), &settings, method.digest, nullptr, nullptr, key, nullptr) != 1)
    return nullptr;
  if (method.pss() && (EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) != 1 ||
                       EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, pss_salt) != 1)) {
    return nullptr;
  }
  return context;
}

}  // namespace

absl::StatusOr<JwtKey> JwtKey::Load(std::string_view method_name,
                                    const std::string& private_key_file,
                                    const std::string& public_key_file) {
  const Method* method = std::ranges::find(kMethods, method_name, &Method::name);
  if (method == std::end(kMethods)) {
    return absl::InvalidArgumentError(
        fmt::format("sign-method {} must be EdDSA, or RS, PS, ES or HS and then 256, 384 or 512",
                    Quoted(method_name)));
  }
  const bool can_sign = !private_key_file.empty();
  if (!can_sign && (public_key_file.empty() || method->key_type == EVP_PKEY_HMAC)) {
    return absl::InvalidArgumentError(
        fmt::format("{} needs priv-key, a file with {}", method_name, method->key_description));
  }
  if (method->key_type == EVP_PKEY_HMAC) {
    QUORATE_ASSIGN_OR_RETURN(Key secret, ReadSecret(private_key_file));
    return JwtKey(*method, std::move(secret), can_sign);
  }
  const std::string& path = can_sign ? private_key_file : public_key_file;
  QUORATE_ASSIGN_OR_RETURN(Key key, can_sign ? ReadPrivateKey(path) : ReadPublicKey(path));
  if (EVP_PKEY_get_base_id(key.get()) != method->key_type ||
      (method->curve_bits != 0 && EVP_PKEY_get_bits(key.get()) != method->curve_bits)) {
    return absl::InvalidArgumentError(
        fmt::format("{} needs {}, which {} is not", method_name, method->key_description, path));
  }
  if (can_sign && !public_key_file.empty()) {
    QUORATE_ASSIGN_OR_RETURN(const Key other, ReadPublicKey(public_key_file));
    if (EVP_PKEY_eq(key.get(), other.get()) != 1) {
      return absl::InvalidArgumentError(
          fmt::format("{} is not the public key of {}; give the pair that belongs together",
                      public_key_file, path));
    }
  }
  return JwtKey(*method, std::move(key), can_sign);
}

std::string_view JwtKey::method() const { return method_->name; }

absl::StatusOr<std::string> JwtKey::Sign(std::string_view text) const {
  if (!can_sign_) return absl::UnknownError("auth: token signing attempted with verify-only key");
  const auto context = Begin(EVP_DigestSignInit_ex, *method_, key_.get(), RSA_PSS_SALTLEN_DIGEST);
  size_t size = std::max(EVP_PKEY_get_size(key_.get()), EVP_MAX_MD_SIZE);
  std::string signature(size, '\0');
  if (!context ||
      EVP_DigestSign(context.get(), Buffer(signature), &size, Bytes(text), text.size()) != 1) {
    return absl::InternalError(fmt::format("cannot sign a token: {}", net::TakeOpenSslError()));
  }
  signature.resize(size);
  return method_->curve_bits == 0 ? signature : DerToRaw(signature, method_->curve_bytes());
}

bool JwtKey::Verify(std::string_view text, std::string_view signature) const {
  if (method_->key_type == EVP_PKEY_HMAC) {
    const absl::StatusOr<std::string> expected = Sign(text);
    return expected.ok() && expected->size() == signature.size() &&
           CRYPTO_memcmp(expected->data(), signature.data(), signature.size()) == 0;
  }
  const std::string encoded = method_->curve_bits == 0
                                  ? std::string(signature)
                                  : RawToDer(signature, method_->curve_bytes());
  // Versions of etcd differ in the length of PSS's salt.
  const auto context = Begin(EVP_DigestVerifyInit_ex, *method_, key_.get(), RSA_PSS_SALTLEN_AUTO);
  const bool valid = context && EVP_DigestVerify(context.get(), Bytes(encoded), encoded.size(),
                                                 Bytes(text), text.size()) == 1;
  ERR_clear_error();
  return valid;
}

}  // namespace quorate::service
