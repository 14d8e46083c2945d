#include "operator/pki/pki.h"

#include <absl/strings/str_replace.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include "operator/pki/x509.h"
#include "tests/support/matchers.h"

namespace quorate::pki {
namespace {

using namespace std::chrono_literals;
using enum absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::chrono::sys_seconds kNow(1'800'000'000s);

using Connection = Owned<SSL, SSL_free>;

Connection StrictEnd(const KeyPair& own, const std::string& trusted) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_method()));
  const Identity identity = ReadIdentity(own).value();
  SSL_CTX_use_certificate(context.get(), identity.certificate.get());
  SSL_CTX_use_PrivateKey(context.get(), identity.key.get());
  X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()),
                      ReadCertificates(trusted)->front().get());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  X509_VERIFY_PARAM* rules = SSL_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_X509_STRICT);
  X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  X509_VERIFY_PARAM_set_time(rules, kNow.time_since_epoch().count());
  return Connection(SSL_new(context.get()));
}

class Pki : public testing::Test {
 protected:
  KeyPair Leaf(Usage usage) { return Issue(ca_, Request(usage), kNow).value(); }

  static LeafRequest Request(Usage usage = Usage::kServerAndClient) {
    return {.common_name = "demo-1",
            .dns_names = {"demo.ns.svc", "*.demo-peers.ns.svc"},
            .ip_addresses = {"10.0.0.1", "fd00::1"},
            .usage = usage,
            .lifetime = 24h};
  }

  // Mutual TLS in memory. Returns "ok", or why one end refused the other.
  std::string Handshake(const KeyPair& client_pair, const KeyPair& server_pair, const char* host) {
    const Connection client = StrictEnd(client_pair, ca_.certificate);
    const Connection server = StrictEnd(server_pair, ca_.certificate);
    BIO* client_end = nullptr;
    BIO* server_end = nullptr;
    BIO_new_bio_pair(&client_end, 0, &server_end, 0);
    SSL_set_bio(client.get(), client_end, client_end);
    SSL_set_bio(server.get(), server_end, server_end);
    SSL_set1_host(client.get(), host);
    for (int flight = 0; flight < 4; ++flight) {
      const bool connected = SSL_connect(client.get()) == 1;
      if (SSL_accept(server.get()) == 1 && connected) return "ok";
    }
    ERR_clear_error();
    return fmt::format("client: {}; server: {}",
                       X509_verify_cert_error_string(SSL_get_verify_result(client.get())),
                       X509_verify_cert_error_string(SSL_get_verify_result(server.get())));
  }

  KeyPair ca_ = NewCa("demo-ca", kNow, 1000h).value();
};

TEST_F(Pki, StrictHandshakeSucceedsUnderEachNameAndNoOther) {
  const KeyPair leaf = Leaf(Usage::kServerAndClient);
  for (const char* host : {"demo.ns.svc", "demo-7.demo-peers.ns.svc", "10.0.0.1", "fd00::1"}) {
    EXPECT_EQ(Handshake(leaf, leaf, host), "ok") << host;
  }
  for (const char* host : {"other.ns.svc", "demo-1", "10.0.0.2"}) {
    EXPECT_THAT(Handshake(leaf, leaf, host), HasSubstr("mismatch")) << host;
  }
}

TEST_F(Pki, ALeafServesOnlyItsUsage) {
  const KeyPair server = Leaf(Usage::kServer);
  const KeyPair client = Leaf(Usage::kClient);
  EXPECT_EQ(Handshake(client, server, "demo.ns.svc"), "ok");
  EXPECT_THAT(Handshake(server, server, "demo.ns.svc"), HasSubstr("purpose"));
  EXPECT_THAT(Handshake(client, client, "demo.ns.svc"), HasSubstr("purpose"));
  EXPECT_OK(Verify(client.certificate, ca_.certificate, Usage::kClient, kNow));
  EXPECT_THAT(Verify(client.certificate, ca_.certificate, Usage::kServerAndClient, kNow),
              Fails(kFailedPrecondition, "not valid for a server"));
  EXPECT_THAT(Verify(server.certificate, ca_.certificate, Usage::kServerAndClient, kNow),
              Fails(kFailedPrecondition, "not valid for a client"));
}

TEST_F(Pki, OnlyAClientMayHaveNoNames) {
  LeafRequest request{.common_name = "root", .usage = Usage::kClient, .lifetime = 1h};
  EXPECT_EQ(Handshake(Issue(ca_, request, kNow).value(), Leaf(Usage::kServer), "10.0.0.1"), "ok");
  request.usage = Usage::kServer;
  EXPECT_THAT(Issue(ca_, request, kNow), Fails(kInvalidArgument, "needs a DNS name"));
}

TEST_F(Pki, ACaOfTheSameNameIsNotTheSameCa) {
  const KeyPair twin = NewCa("demo-ca", kNow, 1000h).value();
  const KeyPair stranger = Issue(twin, Request(), kNow).value();
  EXPECT_THAT(Handshake(stranger, Leaf(Usage::kServer), "demo.ns.svc"), HasSubstr("issuer"));
  EXPECT_THAT(Verify(stranger.certificate, ca_.certificate, Usage::kClient, kNow),
              Fails(kFailedPrecondition, "issuer"));
  const std::string both = ca_.certificate + twin.certificate;
  EXPECT_OK(Verify(stranger.certificate, both, Usage::kClient, kNow));
  EXPECT_OK(Verify(Leaf(Usage::kClient).certificate, both, Usage::kClient, kNow));
}

TEST_F(Pki, IsValidFromBeforeItWasMadeUntilItsLifetimeEnds) {
  const KeyPair leaf = Leaf(Usage::kServer);
  const auto at = [&](WallTime time) {
    return Verify(leaf.certificate, ca_.certificate, Usage::kServer, time);
  };
  EXPECT_THAT(at(kNow - 61min), Fails(kFailedPrecondition, "not yet valid"));
  EXPECT_OK(at(kNow - 59min));
  EXPECT_OK(at(kNow + 24h - 1s));
  EXPECT_THAT(at(kNow + 24h + 1s), Fails(kFailedPrecondition, "expired"));
}

TEST_F(Pki, ALeafEndsWithItsCa) {
  EXPECT_EQ(Describe(Issue(ca_, Request(), kNow + 990h)->certificate)->not_after, kNow + 1000h);
  EXPECT_THAT(Issue(ca_, Request(), kNow + 1000h), Fails(kInvalidArgument, "has expired"));
}

TEST_F(Pki, DescribesWhatWasAskedFor) {
  LeafRequest request = Request();
  request.common_name = R"(zoë, O=admins/"\)";
  const CertificateInfo info = Describe(Issue(ca_, request, kNow)->certificate).value();
  EXPECT_EQ(info.common_name, request.common_name);
  EXPECT_THAT(info.dns_names, ElementsAre("demo.ns.svc", "*.demo-peers.ns.svc"));
  EXPECT_THAT(info.ip_addresses, ElementsAre("10.0.0.1", "fd00::1"));
  EXPECT_EQ(info.issuer, "demo-ca");
  EXPECT_EQ(info.not_before, kNow - 1h);
  EXPECT_EQ(info.not_after, kNow + 24h);
  EXPECT_FALSE(info.is_ca);
  EXPECT_TRUE(Describe(ca_.certificate)->is_ca);
}

TEST_F(Pki, EachLeafHasItsOwnP256KeyAndSerial) {
  const Identity one = ReadIdentity(Leaf(Usage::kServer)).value();
  const Identity two = ReadIdentity(Leaf(Usage::kServer)).value();
  EXPECT_TRUE(EVP_PKEY_is_a(one.key.get(), "EC"));
  EXPECT_EQ(EVP_PKEY_get_bits(one.key.get()), 256);
  EXPECT_NE(EVP_PKEY_eq(one.key.get(), two.key.get()), 1);
  EXPECT_NE(X509_issuer_and_serial_cmp(one.certificate.get(), two.certificate.get()), 0);
}

TEST_F(Pki, ALongCommonNameIsRefusedUnlessFitted) {
  EXPECT_OK(NewCa(std::string(64, 'a'), kNow, 1h));
  EXPECT_THAT(NewCa(std::string(65, 'a'), kNow, 1h), Fails(kInvalidArgument, "65 bytes"));
  std::string name;
  for (int i = 0; i < 60; ++i) {
    name += "é";
    EXPECT_OK(NewCa(FitCommonName(name), kNow, 1h)) << i;
    EXPECT_NE(FitCommonName(name + "-ca"), FitCommonName(name + "-peer-ca"));
    EXPECT_EQ(FitCommonName(name) == name, name.size() <= 64);
  }
}

TEST_F(Pki, RefusesBadNames) {
  const std::string nul(1, '\0');
  for (const std::string& name : std::vector<std::string>{"", "a..b", "a.", "-a", "a,DNS:b", "a.*",
                                                          "a" + nul, std::string(64, 'a')}) {
    LeafRequest request = Request();
    request.dns_names.push_back(name);
    EXPECT_THAT(Issue(ca_, request, kNow), Fails(kInvalidArgument, "not a DNS name"));
  }
  for (const std::string& address :
       std::vector<std::string>{"", "10.0.0", "10.0.0.256", "[::1]", "10.0.0.1" + nul}) {
    LeafRequest request = Request();
    request.ip_addresses.push_back(address);
    EXPECT_THAT(Issue(ca_, request, kNow), Fails(kInvalidArgument, "not an IP address"));
  }
  EXPECT_THAT(NewCa("root" + nul + "x", kNow, 1h), Fails(kInvalidArgument, "NUL"));
  EXPECT_THAT(NewCa("\xff", kNow, 1h), Fails(kInvalidArgument, "UTF-8"));
  EXPECT_THAT(NewCa("ca", kNow, 0s), Fails(kInvalidArgument, "lifetime"));
  EXPECT_EQ(ERR_peek_error(), 0);
}

TEST_F(Pki, RefusesBadCas) {
  const KeyPair leaf = Leaf(Usage::kServer);
  const auto issue = [](const KeyPair& ca) { return Issue(ca, Request(), kNow); };
  const auto& [certificate, key] = ca_;
  EXPECT_THAT(issue({"", key}), Fails(kInvalidArgument, "cannot read certificate 1"));
  EXPECT_THAT(issue({key, certificate}), Fails(kInvalidArgument, "cannot read certificate 1"));
  EXPECT_THAT(issue({certificate + certificate.substr(0, 200), key}),
              Fails(kInvalidArgument, "cannot read certificate 2"));
  EXPECT_THAT(issue({certificate, "junk"}), Fails(kInvalidArgument, "cannot read the private key"));
  EXPECT_THAT(issue({certificate, leaf.key}), Fails(kInvalidArgument, "does not belong"));
  EXPECT_THAT(CheckKeyPair({certificate, leaf.key}), Fails(kInvalidArgument, "does not belong"));
  EXPECT_THAT(issue(leaf), Fails(kInvalidArgument, "may not sign"));
  EXPECT_EQ(ERR_peek_error(), 0);
}

TEST_F(Pki, RefusesAKeyWithAPassphraseWithoutAskingForIt) {
  const Owned<BIO, BIO_free> buffer(BIO_new(BIO_s_mem()));
  ASSERT_EQ(PEM_write_bio_PKCS8PrivateKey(buffer.get(), ReadIdentity(ca_)->key.get(),
                                          EVP_aes_128_cbc(), "secret", 6, nullptr, nullptr),
            1);
  std::string key(BIO_ctrl_pending(buffer.get()), ' ');
  BIO_read(buffer.get(), key.data(), static_cast<int>(key.size()));
  EXPECT_THAT(CheckKeyPair({ca_.certificate, key}), Fails(kInvalidArgument, "passphrase"));
}

TEST_F(Pki, ReadsPemAsEditorsSaveIt) {
  const auto windows = [](const std::string& pem) {
    return "\xEF\xBB\xBF" + absl::StrReplaceAll(pem + "\n", {{"\n", "\r\n"}});
  };
  const auto unended = [](const std::string& pem) { return pem.substr(0, pem.size() - 1); };
  EXPECT_OK(CheckKeyPair({windows(ca_.certificate), windows(ca_.key)}));
  EXPECT_OK(CheckKeyPair({unended(ca_.certificate), unended(ca_.key)}));
}

}  // namespace
}  // namespace quorate::pki
