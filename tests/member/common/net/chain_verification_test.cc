// e2e/compat compares the verdicts with etcd's. These tests are also about the reasons.
#include "member/common/net/chain_verification.h"

#include <gmock/gmock.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "member/common/net/certificate_names.h"
#include "tests/support/made_certificate.h"

namespace quorate::net {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// The text of the refusal, or "trusted".
std::string Verdict(const std::vector<MadeCertificate>& sent, const MadeCertificate& trusted,
                    const ChainRequirements& requirements = {.now = kVerifiedAt}) {
  const std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  X509_STORE_add_cert(store.get(), trusted.x509.get());
  std::vector<X509*> presented;
  for (const MadeCertificate& each : sent) presented.push_back(each.x509.get());
  ERR_clear_error();
  const auto result = VerifyChain(presented, store.get(), requirements);
  EXPECT_EQ(ERR_peek_error(), 0U);
  const auto* refusal = std::get_if<ChainRefusal>(&result);
  return refusal != nullptr ? refusal->certificate + ": " + refusal->reason : "trusted";
}

class ChainVerification : public testing::Test {
 protected:
  MadeCertificate root_ = MakeAuthority("root", nullptr);
};

TEST_F(ChainVerification, IgnoresALeafsKeyUsageAndNetscapeType) {
  const auto leaf = MakeCertificate("leaf", &root_,
                                    {{{"keyUsage", "keyEncipherment,dataEncipherment"},
                                      {"nsCertType", "email"},
                                      {"extendedKeyUsage", "anyExtendedKeyUsage"}}});
  for (const auto role : {CertificateRole::kServer, CertificateRole::kClient}) {
    EXPECT_EQ(Verdict({leaf}, root_, {.role = role, .now = kVerifiedAt}), "trusted");
  }
}

TEST_F(ChainVerification, NamesTheLeafAndTheReason) {
  const auto leaf = MakeCertificate("leaf", &root_, {{{"subjectAltName", "DNS:a.test,IP:::1"}}});
  const std::string named = R"("CN=leaf" (serial 2a, issuer "CN=root"): )";
  EXPECT_EQ(Verdict({leaf}, root_), "trusted");
  EXPECT_EQ(Verdict({leaf}, root_, {.now = kVerifiedAt + 1}),
            named + "it expired at 2027-01-15T08:00:00Z");
  EXPECT_EQ(
      Verdict({leaf}, root_, {.host = "b.test", .now = kVerifiedAt}),
      named + R"(hostname mismatch: "b.test" is not among its alternative names: "a.test", ::1)");
  EXPECT_THAT(Verdict({leaf}, MakeAuthority("root", nullptr)), HasSubstr("did not sign it"));
  EXPECT_THAT(Verdict({leaf}, MakeAuthority("other", nullptr)), HasSubstr("not a trusted CA"));
  EXPECT_THAT(Verdict({MakeCertificate("leaf", &root_, {.digest = EVP_sha1()})}, root_),
              HasSubstr("ecdsa-with-SHA1 is not accepted"));
}

TEST_F(ChainVerification, RefusesACriticalExtensionWhoseOidIsTooLongToPrint) {
  std::string oid = "1.2";
  for (int i = 0; i < 600; ++i) oid += ".3";
  EXPECT_THAT(Verdict({MakeCertificate("leaf", &root_, {{{oid, "critical,DER:0500"}}})}, root_),
              HasSubstr("critical extension #2a0303"));
}

TEST_F(ChainVerification, IgnoresThePolicyQualifiers) {
  // The policy 1.2.3, with a CPS that is a UTF8String and not an IA5String.
  const std::string policies = "DER:3017301506022a03300f300d06082b060105050702010c0161";
  EXPECT_EQ(
      Verdict({MakeCertificate("leaf", &root_, {{{"certificatePolicies", policies}}})}, root_),
      "trusted");
  EXPECT_THAT(
      Verdict({MakeCertificate("leaf", &root_, {{{"certificatePolicies", "DER:30023000"}}})},
              root_),
      HasSubstr("malformed"));
}

TEST_F(ChainVerification, RefusesACrlPointThatIsRelativeToTheIssuer) {
  const auto with = [&](const std::string& point) {
    return MakeCertificate("leaf", &root_, {{{"crlDistributionPoints", point}}});
  };
  EXPECT_EQ(Verdict({with("URI:http://a.test/crl")}, root_), "trusted");
  const MadeCertificate relative = with("DER:3010300ea00ca10a300806035504030c0161");
  EXPECT_THAT(Verdict({relative}, root_), HasSubstr("malformed"));
  X509_set_version(relative.x509.get(), X509_VERSION_1);
  EXPECT_THAT(Verdict({relative}, root_), HasSubstr("not of version 3"));
}

TEST_F(ChainVerification, AnExcludedNetworkAlsoExcludesItsIpv4MappedAddresses) {
  const auto ca =
      MakeAuthority("ca", &root_, {{{"nameConstraints", "excluded;IP:10.0.0.0/255.0.0.0"}}});
  const auto leaf = MakeCertificate("leaf", &ca, {{{"subjectAltName", "IP:::ffff:10.0.0.1"}}});
  EXPECT_THAT(Verdict({leaf, ca}, root_), HasSubstr("name constraints do not allow"));
}

TEST_F(ChainVerification, BoundsTheComparisonsOfNamesWithConstraints) {
  const auto repeated = [](const std::string& item, int count) {
    std::string list = item;
    while (--count > 0) list += "," + item;
    return list;
  };
  const auto ca =
      MakeAuthority("ca", &root_, {{{"nameConstraints", repeated("excluded;DNS:b", 500)}}});
  const auto with = [&](int names) {
    return MakeCertificate("leaf", &ca, {{{"subjectAltName", repeated("DNS:a", names)}}});
  };
  EXPECT_EQ(Verdict({with(500), ca}, root_), "trusted");
  EXPECT_THAT(Verdict({with(501), ca}, root_), HasSubstr("too many names"));
}

TEST_F(ChainVerification, NamesTheCaThatIsAtFault) {
  const std::pair<CertificateDraft, const char*> cases[] = {
      {{{{"basicConstraints", "CA:FALSE"}}}, "lacks the basic constraint"},
      {{{{"keyUsage", "digitalSignature"}}}, "lacks keyCertSign"},
      {{{{"extendedKeyUsage", "clientAuth"}}}, "lacks serverAuth"},
      {{{{"nameConstraints", "permitted;DNS:b.test"}}}, "do not allow \"a.test\""},
      {{{{"1.2.3", "critical,DER:0500"}}}, "critical extension 1.2.3"},
      {{.not_after = kVerifiedAt - 1}, "expired"},
      {{.key = {EVP_RSA_gen(1024), EVP_PKEY_free}}, "1024 bits is too weak"}};
  for (const auto& [draft, reason] : cases) {
    const auto ca = MakeAuthority("ca", &root_, draft);
    const auto leaf = MakeCertificate("leaf", &ca, {{{"subjectAltName", "DNS:a.test"}}});
    const auto refused = AllOf(HasSubstr("CN=leaf"), HasSubstr("CA \"CN=ca\""), HasSubstr(reason));
    EXPECT_THAT(Verdict({leaf, ca}, root_), refused);
    EXPECT_THAT(Verdict({leaf}, ca), refused);
  }
}

TEST_F(ChainVerification, TriesAnotherChainAfterADeadEnd) {
  const auto ca = MakeAuthority("ca", &root_);
  const auto stranger = MakeAuthority("stranger", nullptr);
  const auto crossed = MakeAuthority("ca", &stranger, {.key = ca.key});
  const auto leaf = MakeCertificate("leaf", &ca);
  EXPECT_THAT(Verdict({leaf, crossed, stranger}, root_), HasSubstr("self-signed"));
  EXPECT_EQ(Verdict({leaf, crossed, stranger, ca}, root_), "trusted");
}

TEST_F(ChainVerification, GivesUpOnABundleWithEndlessChains) {
  // Each level has three issuers of the next, which makes 3^20 chains, none of them trusted.
  std::vector<MadeCertificate> sent = {MakeAuthority("top", nullptr)};
  for (int level = 0; level < 20; ++level) {
    const MadeCertificate above = sent.back();
    sent.insert(sent.end(), 3, MakeAuthority(std::to_string(level), &above));
  }
  sent.insert(sent.begin(), MakeCertificate("leaf", &sent.back()));
  EXPECT_THAT(Verdict(sent, root_), HasSubstr("too many certificates"));
}

TEST_F(ChainVerification, HonoursATrustFileThatRejectsACa) {
  const auto leaf = MakeCertificate("leaf", &root_);
  X509_add1_reject_object(root_.x509.get(), OBJ_nid2obj(NID_server_auth));
  EXPECT_THAT(Verdict({leaf}, root_), HasSubstr("not a trusted CA"));
}

TEST_F(ChainVerification, KeepsARefusalOnOneLine) {
  EXPECT_THAT(Verdict({MakeCertificate("a\nb", nullptr)}, root_),
              AllOf(HasSubstr("self-signed"), testing::Not(HasSubstr("\n"))));
}

TEST(CertificateNames, AWildcardStandsForOneWholeLabel) {
  CertificateNames names;
  names.dns = {"*.a.test", "x*.b.test", std::string("c.test\0.evil", 12)};
  for (const char* host : {"x.a.test", "X_1.A.test."}) EXPECT_TRUE(NamesCover(names, host)) << host;
  for (const char* host : {"a.test", ".a.test", "x.y.a.test", "xy.b.test", "c.test", ""}) {
    EXPECT_FALSE(NamesCover(names, host)) << host;
  }
}

}  // namespace
}  // namespace quorate::net
