// The certificates that the other side of a TLS handshake presents.
#include <openssl/err.h>

#include <array>

#include "member/common/base/hex.h"
#include "member/common/base/quote.h"
#include "member/common/net/chain_verification.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"
#include "tests/support/made_certificate.h"

namespace quorate::fuzz {
namespace {

using X509List = std::vector<std::shared_ptr<X509>>;

constexpr int kCaKeyCount = 4;
// In place of a key's number.
constexpr char kKeepSignature = kCaKeyCount;
constexpr size_t kMaxCertificates = 8;

// The same in every process, so that a saved input means the same later.
std::shared_ptr<EVP_PKEY> CaKey(int number) {
  static const auto keys = [] {
    std::array<std::shared_ptr<EVP_PKEY>, kCaKeyCount> made;
    std::array<unsigned char, 32> secret{};
    for (std::shared_ptr<EVP_PKEY>& key : made) {
      ++secret[0];
      key.reset(
          EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, secret.data(), secret.size()),
          EVP_PKEY_free);
    }
    return made;
  }();
  return keys.at(number);
}

std::string EncodeX509(const X509* certificate) {
  std::string der(std::max(i2d_X509(certificate, nullptr), 0), '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(der.data());
  if (!der.empty()) i2d_X509(certificate, &bytes);
  return der;
}

// Null if OpenSSL would fail the handshake before the verifier sees it.
std::shared_ptr<X509> DecodeX509(std::string_view der) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  return {d2i_X509(nullptr, &bytes, std::ssize(der)), X509_free};
}

// `part` is the number of the key that signs, and then a certificate in DER.
std::shared_ptr<X509> Resign(std::string_view part) {
  if (part.empty()) return nullptr;
  const int signer = static_cast<unsigned char>(part[0]) % (kCaKeyCount + 1);
  std::shared_ptr<X509> certificate = DecodeX509(part.substr(1));
  if (!certificate || signer == kKeepSignature) return certificate;
  if (X509_sign(certificate.get(), CaKey(signer).get(), nullptr) <= 0) return nullptr;
  return DecodeX509(EncodeX509(certificate.get()));
}

// Empty if it is refused. `root` may be null.
net::VerifiedChain ChainFor(const X509List& sent, X509* root,
                            const net::ChainRequirements& requirements) {
  const std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  if (root != nullptr) X509_STORE_add_cert(store.get(), root);
  std::vector<X509*> presented;
  for (const std::shared_ptr<X509>& each : sent) presented.push_back(each.get());
  ERR_clear_error();
  auto result = net::VerifyChain(presented, store.get(), requirements);
  const auto* refusal = std::get_if<net::ChainRefusal>(&result);
  QUORATE_CHECK(refusal == nullptr || refusal->code != X509_V_OK,
                "a refusal has the code of success");
  QUORATE_CHECK(ERR_peek_error() == 0, "an error stays in OpenSSL's queue");
  if (refusal == nullptr) return std::get<net::VerifiedChain>(std::move(result));
  const std::string text = refusal->certificate + refusal->reason;
  QUORATE_CHECK(!refusal->reason.empty() && text.find_first_of("\r\n") == text.npos,
                "a refusal is not one line with a reason: {}", Quoted(text));
  return {};
}

bool SaysItIsCa(const X509* certificate) {
  const std::shared_ptr<BASIC_CONSTRAINTS> constraints(
      static_cast<BASIC_CONSTRAINTS*>(
          X509_get_ext_d2i(certificate, NID_basic_constraints, nullptr, nullptr)),
      BASIC_CONSTRAINTS_free);
  return constraints && constraints->ca != 0;
}

// This uses only OpenSSL, and none of the code under test.
void CheckPathToRoot(const net::VerifiedChain& chain, const X509* leaf, const X509* root) {
  QUORATE_CHECK(chain.front().get() == leaf, "a chain does not start at the leaf");
  QUORATE_CHECK(X509_cmp(chain.back().get(), root) == 0, "a chain does not end at the root");
  for (size_t i = 0; i < chain.size(); ++i) {
    X509* own = chain[i].get();
    const int start = ASN1_TIME_cmp_time_t(X509_get0_notBefore(own), kVerifiedAt);
    const int end = ASN1_TIME_cmp_time_t(X509_get0_notAfter(own), kVerifiedAt);
    QUORATE_CHECK((start == -1 || start == 0) && end >= 0, "not valid now: link={}", i);
    if (i + 1 == chain.size()) break;
    QUORATE_CHECK(i == 0 || SaysItIsCa(own), "an issuer is no CA: link={}", i);
    const X509* issuer = chain[i + 1].get();
    QUORATE_CHECK(X509_NAME_cmp(X509_get_issuer_name(own), X509_get_subject_name(issuer)) == 0,
                  "an issuer has another name: link={}", i);
    QUORATE_CHECK(X509_verify(own, X509_get0_pubkey(issuer)) == 1, "a bad signature: link={}", i);
  }
}

// The parts are a server's host name, or nothing for a client; the presented certificates; and the
// trusted one. They are signed here. Nothing is accepted without a path of valid signatures through
// CAs to the root, and a refusal is one line.
bool RunCertificates(std::string_view input) {
  const Parts parts = Split(input);
  if (parts.size() < 3 || parts.size() > 1 + kMaxCertificates) return false;
  net::ChainRequirements requirements{.role = net::CertificateRole::kClient, .now = kVerifiedAt};
  if (!parts[0].empty()) requirements = {net::CertificateRole::kServer, parts[0], kVerifiedAt};
  X509List sent;
  for (size_t i = 1; i < parts.size(); ++i) sent.push_back(Resign(parts[i]));
  ERR_clear_error();
  if (std::ranges::count(sent, nullptr) > 0) return false;
  const std::shared_ptr<X509> root = sent.back();
  sent.pop_back();

  const net::VerifiedChain chain = ChainFor(sent, root.get(), requirements);
  if (chain.empty()) return false;
  CheckPathToRoot(chain, sent[0].get(), root.get());
  QUORATE_CHECK(ChainFor(sent, nullptr, requirements).empty(), "accepted with no trusted CA");
  // The signature comes last.
  std::string forged = EncodeX509(sent[0].get());
  forged.back() ^= 1 + Choose(input, 0, 255);
  if (chain.size() > 1 && (sent[0] = DecodeX509(forged))) {
    QUORATE_CHECK(ChainFor(sent, root.get(), requirements).empty(),
                  "a forged signature has passed");
  }
  return true;
}

std::shared_ptr<EVP_PKEY> PublicKeyFromHex(const std::string& hex) {
  const std::string der = FromHex(hex);
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  return {d2i_PUBKEY(nullptr, &bytes, std::ssize(der)), EVP_PKEY_free};
}

Inputs CertificateSeeds() {
  using Extensions = std::map<std::string, std::string>;
  const auto draft = [](std::shared_ptr<EVP_PKEY> key, Extensions extensions) {
    return CertificateDraft{std::move(extensions), kVerifiedAt, std::move(key), nullptr};
  };
  const auto part = [](char signer, const MadeCertificate& made) {
    return signer + EncodeX509(made.x509.get());
  };
  // The generator of P-256, and an odd modulus of 2048 bits. A leaf needs no private key.
  const auto curve_key = PublicKeyFromHex(
      "3059301306072a8648ce3d020106082a8648ce3d03010703420004"
      "6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
      "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5");
  const auto rsa_key =
      PublicKeyFromHex("30820122300d06092a864886f70d01010105000382010f003082010a0282010100" +
                       std::string(512, 'b') + "0203010001");

  const auto root = MakeAuthority("root", nullptr, draft(CaKey(0), {}));
  const auto constrained = MakeAuthority(
      "names", &root,
      draft(CaKey(1), {{"basicConstraints", "critical,CA:TRUE,pathlen:1"},
                       {"keyUsage", "critical,keyCertSign"},
                       {"subjectKeyIdentifier", "0102"},
                       {"nameConstraints",
                        "critical,permitted;DNS:a.test,permitted;IP:10.0.0.0/255.0.0.0,"
                        "permitted;email:a.test,permitted;URI:.a.test,excluded;DNS:x.y.a.test"}}));
  const auto named = MakeCertificate(
      "named", &constrained,
      draft(curve_key,
            {{"subjectAltName", "DNS:*.a.test,IP:10.1.2.3,email:me@a.test,URI:spiffe://b.a.test/c"},
             {"extendedKeyUsage", "serverAuth,clientAuth"},
             {"authorityKeyIdentifier", "DER:300480020102"},
             {"authorityInfoAccess", "OCSP;URI:http://a.test/"},
             {"crlDistributionPoints", "URI:http://a.test/crl"}}));
  // The policies are 1.2.3 and 1.2.4.
  const auto mapping =
      MakeAuthority("policies", &root,
                    draft(CaKey(2), {{"certificatePolicies", "DER:3006300406022a03"},
                                     {"policyMappings", "1.2.3:1.2.4"},
                                     {"policyConstraints", "requireExplicitPolicy:0"},
                                     {"inhibitAnyPolicy", "1"}}));
  const Extensions mapped = {{"certificatePolicies", "DER:3006300406022a04"}};
  const auto lower = MakeAuthority("lower", &mapping, draft(CaKey(3), mapped));
  const auto client = MakeCertificate("client", &lower, draft(rsa_key, mapped));

  const std::string trusted = part(0, root);
  return {
      Join({"b.a.test", part(1, named), part(0, constrained), trusted}),
      Join({"10.1.2.3", part(kKeepSignature, named), part(0, constrained)}),
      Join({"", part(3, client), part(0, mapping), part(0, constrained), part(2, lower), trusted}),
      Join({"", trusted, trusted})};
}

}  // namespace

const Target kCertificates = {"certificates", RunCertificates, CertificateSeeds};

}  // namespace quorate::fuzz
