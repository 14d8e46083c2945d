// Site::Run checks all along that nobody holds a certificate that another would refuse.
#include <absl/strings/str_replace.h>
#include <gtest/gtest-spi.h>

#include <deque>

#include "operator/plan/plan.h"
#include "tests/operator/access/site.h"
#include "tests/support/matchers.h"

namespace quorate::access {
namespace {

using std::chrono::days;
using std::chrono::years;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;

class Certificates : public testing::Test {
 protected:
  void SetUp() override {
    site_.Declare("app");
    ASSERT_TRUE(site_.Settle());
    site_.taken.clear();
  }

  std::string& Value(const std::string& secret, const std::string& key) {
    return site_.kube.secrets.at(secret).at(key);
  }

  pki::CertificateInfo Served() { return *InfoOf(site_.loaded.at("demo-2-tls").at("server.crt")); }

  bool MembersAdmit(const std::string& certificate) {
    const std::string& trusted = site_.loaded.at("demo-2-tls").at("ca.crt");
    return pki::Verify(certificate, trusted, pki::Usage::kClient, site_.now()).ok();
  }

  pki::KeyPair GiveCa() {
    pki::KeyPair ca = NewCa(site_.now());
    site_.given["mine"] = AsSecret(ca, ca.certificate);
    site_.spec().ca_secret = "mine";
    return ca;
  }

  pki::KeyPair GiveServer(const pki::KeyPair& issuer) {
    pki::KeyPair server = NewServer(issuer, site_.now());
    site_.given["served"] = AsSecret(server, issuer.certificate);
    site_.spec().server_secret = "served";
    return server;
  }

  Site site_;
};

TEST_F(Certificates, AServerCertificateCoversTheServiceAndNamesNoUser) {
  EXPECT_THAT(Served().dns_names,
              IsSupersetOf({"demo", "demo.shop", "demo.shop.svc", "demo.shop.svc.lab.test",
                            "demo-2.demo-peers.shop.svc.lab.test", "localhost"}));
  EXPECT_FALSE(MembersAdmit(Value("demo-2-tls", "server.crt")));
  EXPECT_FALSE(MembersAdmit(Value("demo-2-tls", "peer.crt")));
}

TEST_F(Certificates, AreLeftAloneForTwoThirdsOfTheirLifeAndThenRenewed) {
  const ByName<SecretData> before = site_.kube.secrets;
  site_.Run(days(59), days(1));
  EXPECT_THAT(site_.taken, IsEmpty());
  site_.Run(days(3), days(1));
  EXPECT_GT(Served().not_after, site_.now() + days(87));
  for (const char* name : {"demo-root", "demo-user-app"}) {
    EXPECT_NE(Value(name, "tls.key"), before.at(name).at("tls.key"));
    EXPECT_EQ(Value(name, "password"), before.at(name).at("password"));
  }
  EXPECT_EQ(site_.kube.secrets.at("demo-ca"), before.at("demo-ca"));
}

TEST_F(Certificates, FollowAShorterLifetimeAtOnce) {
  site_.spec().certificate_lifetime = 1h;
  ASSERT_TRUE(site_.Settle());
  EXPECT_LE(Served().not_after, site_.now() + 1h);
}

TEST_F(Certificates, ADamagedSecretIsRepairedWithoutChangingWhatIsRight) {
  const SecretData whole = site_.kube.secrets.at("demo-root");
  site_.kube.secrets.at("demo-root").erase("endpoints");
  Value("demo-1-tls", "peer.key") = Value("demo-2-tls", "peer.key");
  const std::string server = Value("demo-1-tls", "server.crt");
  site_.Reconcile();
  EXPECT_EQ(site_.kube.secrets.at("demo-root"), whole);
  EXPECT_OK(pki::CheckKeyPair({Value("demo-1-tls", "peer.crt"), Value("demo-1-tls", "peer.key")}));
  EXPECT_EQ(Value("demo-1-tls", "server.crt"), server);
}

TEST_F(Certificates, AnCaWithAnotherKeySignsNothing) {
  Value("demo-ca", "tls.key") = Value("demo-peer-ca", "tls.key");
  site_.spec().certificate_lifetime = 1h;
  site_.Reconcile();
  EXPECT_THAT(site_.taken, IsEmpty());
  EXPECT_EQ(site_.Ready().reason, "AuthorityLost");
}

TEST_F(Certificates, ExtraNamesAreServedBeforeTheClusterIsReadyAndABadOneIsNamed) {
  site_.spec().extra_names = {"*.example.com", "10.1.2.3", "FD00:0::1"};
  site_.Reconcile();
  EXPECT_EQ(site_.Ready().reason, "LoadingCertificates");
  ASSERT_TRUE(site_.Settle());
  EXPECT_THAT(Served().dns_names, Contains("*.example.com"));
  EXPECT_THAT(Served().ip_addresses, IsSupersetOf({"10.1.2.3", "fd00::1"}));
  site_.spec().extra_names.emplace_back("1::2::3");
  ASSERT_TRUE(site_.Settle());
  EXPECT_THAT(site_.Ready().message, HasSubstr("\"1::2::3\" in spec.tls.extraNames"));
}

TEST_F(Certificates, RotateCaReplacesBothCasOnceAndLeavesNoTrace) {
  const ByName<SecretData> before = site_.kube.secrets;
  const std::string uid = site_.Ask(RequestType::kRotateCa);
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(site_.Record(uid).outcome, Outcome::kSucceeded);
  const auto step = [](const char* action) { return Field(&RequestStep::action, action); };
  EXPECT_THAT(site_.Record(uid).steps,
              ElementsAre(step("OperationStarted"), step("NewCAIntroduced"), step("NewCASigns")));
  for (const auto& [ca, file] :
       {std::pair("demo-ca", "ca.crt"), std::pair("demo-peer-ca", "peer-ca.crt")}) {
    EXPECT_NE(Value(ca, "tls.key"), before.at(ca).at("tls.key"));
    EXPECT_EQ(site_.loaded.at("demo-3-tls").at(file), Value(ca, "tls.crt"));
    EXPECT_THAT(site_.kube.secrets.at(ca),
                ElementsAre(Key("request"), Key("tls.crt"), Key("tls.key")));
  }
  EXPECT_FALSE(MembersAdmit(before.at("demo-root").at("tls.crt")));
  site_.taken.clear();
  site_.Run(1h, 1min);
  EXPECT_THAT(site_.taken, IsEmpty());
}

TEST_F(Certificates, NoNewCaSignsUntilEveryMemberSaysThatItTrustsIt) {
  const std::string peers = Value("demo-peer-ca", "tls.crt");
  const std::string clients = Value("demo-ca", "tls.crt");
  site_.frozen = {"demo-3-tls"};
  site_.Ask(RequestType::kRotateCa);
  site_.Run(1h, 1min);
  EXPECT_EQ(Value("demo-peer-ca", "tls.crt"), peers);
  EXPECT_EQ(Value("demo-ca", "tls.crt"), clients);
  EXPECT_THAT(site_.Ready().message, HasSubstr("demo-3 has not loaded"));
  site_.frozen.clear();
  EXPECT_TRUE(site_.Settle());
}

TEST_F(Certificates, AClientThatNeverReloadsItsSecretIsLeftBehind) {
  site_.frozen = {"demo-user-app"};
  site_.Ask(RequestType::kRotateCa);
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&failures);
    site_.Run(4min);
  }
  ASSERT_GT(failures.size(), 0);
  EXPECT_THAT(failures.GetTestPartResult(0).message(), HasSubstr("demo-user-app refuses demo-"));
}

TEST_F(Certificates, CasAreReplacedInTheirLastYearAndOldClientsLastToTheEnd) {
  site_.spec().certificate_lifetime = years(1);
  const std::string peers = Value("demo-peer-ca", "tls.crt");
  const pki::KeyPair first = KeyPairIn(site_.kube.secrets.at("demo-ca"));
  const pki::KeyPair tenant =
      *pki::Issue(first, {"tenant", {}, {}, pki::Usage::kClient, years(10)}, site_.now());
  site_.Run(years(9) + days(90), days(20));
  ASSERT_TRUE(site_.Settle());
  EXPECT_NE(Value("demo-peer-ca", "tls.crt"), peers);
  EXPECT_EQ(Value("demo-ca", "tls.crt"), first.certificate);
  EXPECT_EQ(site_.Ready().status, "True");
  site_.Run(days(240), days(10));
  EXPECT_NE(Value("demo-ca", "tls.crt"), first.certificate);
  EXPECT_TRUE(MembersAdmit(tenant.certificate));
  site_.Run(days(60), days(10));
  EXPECT_EQ(Value("demo-root", "ca.crt"), Value("demo-ca", "tls.crt"));
}

TEST_F(Certificates, RotateCaDoesNotWaitForAnUnhurriedRotationOrUseItsKey) {
  site_.spec().certificate_lifetime = years(10);
  site_.Run(years(9) + days(30), days(30));
  const std::string planned = Value("demo-ca", "next.tls.crt");
  const std::string uid = site_.Ask(RequestType::kRotateCa);
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(site_.Record(uid).outcome, Outcome::kSucceeded);
  EXPECT_THAT(Value("demo-2-tls", "ca.crt"), Not(HasSubstr(planned)));
}

TEST_F(Certificates, AClusterThatSleptPastEveryExpiryWakesWithNewOnes) {
  for (const auto slept : {days(100), days(4000)}) {
    site_.kube.observed.pods.clear();
    site_.kube.observed.now += slept;
    site_.loaded.clear();
    ASSERT_TRUE(site_.Settle());
    EXPECT_EQ(site_.kube.observed.pods.size(), 3);
  }
}

TEST_F(Certificates, RunningMembersGetNewOnesAfterTheOperatorWasAwayForTooLong) {
  site_.kube.observed.now += days(4000);
  site_.Reconcile();
  EXPECT_THAT(site_.taken, Contains("refresh the certificates of demo-3"));
  site_.Pass(1min);
  EXPECT_TRUE(site_.Settle());
}

TEST_F(Certificates, TheOwnersCaIsTakenUpAndGivenUpThroughDoubleTrust) {
  const pki::KeyPair mine = GiveCa();
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(Value("demo-root", "ca.crt"), mine.certificate);
  EXPECT_TRUE(pki::IsSignedBy(Value("demo-user-app", "tls.crt"), mine.certificate));
  EXPECT_FALSE(pki::IsSignedBy(Value("demo-1-tls", "peer.crt"), mine.certificate));

  const std::string uid = site_.Ask(RequestType::kRotateCa);
  ASSERT_TRUE(site_.Settle());
  EXPECT_THAT(site_.Record(uid).message, HasSubstr("change Secret mine"));
  EXPECT_EQ(Value("demo-root", "ca.crt"), mine.certificate);

  site_.spec().ca_secret.clear();
  ASSERT_TRUE(site_.Settle());
  EXPECT_THAT(Value("demo-1-tls", "ca.crt"), Not(HasSubstr(mine.certificate)));
}

TEST_F(Certificates, AnCaThatTheOwnerRenewsStaysTrustedUntilItExpires) {
  const pki::KeyPair first = GiveCa();
  ASSERT_TRUE(site_.Settle());
  site_.Run(days(60), days(5));
  const pki::KeyPair second = GiveCa();
  site_.Run(days(28), days(1));
  EXPECT_EQ(Value("demo-1-tls", "ca.crt"), second.certificate + first.certificate);
  site_.Run(days(4), days(1));
  EXPECT_EQ(Value("demo-1-tls", "ca.crt"), second.certificate);
}

TEST_F(Certificates, TheOwnersCaIsTheSameHoweverItsFileWasSaved) {
  GiveCa();
  ASSERT_TRUE(site_.Settle());
  const std::string trusted = Value("demo-1-tls", "ca.crt");
  for (auto& [key, value] : *site_.given["mine"]) {
    value.pop_back();
    value = "\xEF\xBB\xBF" + absl::StrReplaceAll(value, {{"\n", "\r\n"}});
  }
  site_.taken.clear();
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(site_.Ready().status, "True");
  EXPECT_EQ(Value("demo-1-tls", "ca.crt"), trusted);
  EXPECT_THAT(site_.taken, Not(Contains(HasSubstr("write Secret"))));
}

TEST_F(Certificates, AnUnusableCaIsNamedAndChangesNothing) {
  const pki::KeyPair good = NewCa(site_.now());
  const pki::KeyPair other = NewCa(site_.now());
  const std::pair<SecretData, std::string> cases[] = {
      {{{"tls.crt", good.certificate}}, "no Secret mine with the key tls.key"},
      {AsSecret({"junk", good.key}, ""), "cannot read certificate"},
      {AsSecret({good.certificate, other.key}, ""), "does not belong"},
      {AsSecret(NewServer(good, site_.now()), ""), "may not sign"},
      {AsSecret(NewCa(site_.now() - days(91)), ""), "renew it"},
      {AsSecret(good, other.certificate), "not valid for a server"}};
  site_.spec().ca_secret = "mine";
  for (const auto& [secret, cause] : cases) {
    site_.given["mine"] = secret;
    site_.Run(1min);
    EXPECT_THAT(site_.Ready().message, testing::AllOf(HasSubstr(cause), HasSubstr("caSecretName")));
  }
  EXPECT_THAT(site_.taken, IsEmpty());
}

TEST_F(Certificates, TheOwnersServerCertificateIsServedAndItsIssuerVouchesForNoClient) {
  const pki::KeyPair issuer = NewCa(site_.now(), years(1));
  const pki::KeyPair first = GiveServer(issuer);
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(site_.loaded.at("demo-1-tls").at("server.crt"), first.certificate);
  EXPECT_EQ(Value("demo-root", "endpoints"), "https://demo.shop.svc:2379");
  EXPECT_FALSE(MembersAdmit(
      pki::Issue(issuer, {"root", {}, {}, pki::Usage::kClient, 1h}, site_.now())->certificate));

  const pki::KeyPair renewed = GiveServer(issuer);
  site_.Reconcile();
  EXPECT_EQ(Value("demo-1-tls", "server.crt"), renewed.certificate);

  site_.spec().server_secret.clear();
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(Value("demo-root", "ca.crt"), Value("demo-ca", "tls.crt"));
  EXPECT_THAT(site_.kube.secrets.at("demo-ca"), ElementsAre(Key("tls.crt"), Key("tls.key")));
}

TEST_F(Certificates, TheProxyGetsAServerCertificateForItsOwnService) {
  site_.Declare(kProxyUser).secret = "demo-proxy";
  ASSERT_TRUE(site_.Settle());
  EXPECT_THAT(InfoOf(Value("demo-proxy", "server.crt"))->dns_names,
              Contains("demo-proxy.shop.svc.lab.test"));
  EXPECT_EQ(Value("demo-proxy", "client-ca.crt"), Value("demo-1-tls", "ca.crt"));
}

void Disturb(Site& site) {
  const uint64_t choice = site.random() % 7;
  const pki::KeyPair ca = NewCa(site.now());
  if (choice == 0) site.Ask(RequestType::kRotateCa);
  if (choice == 1) site.given["mine"] = AsSecret(ca, "");
  if (choice == 2) site.given["served"] = AsSecret(NewServer(ca, site.now()), ca.certificate);
  if (choice == 1 || choice == 3) site.spec().ca_secret = choice == 1 ? "mine" : "";
  if (choice == 2 || choice == 4) site.spec().server_secret = choice == 2 ? "served" : "";
  if (choice == 5) site.frozen = {fmt::format("demo-{}-tls", 1 + site.random() % 3)};
  if (choice == 6) site.Declare(fmt::format("user{}", site.random() % 2));
}

// The operator remembers nothing between two steps, as if it were killed after each. Its caches
// lag, and some of its writes arrive long after another has carried on.
TEST(RotationSimulation, NobodyEverHoldsACertificateThatAnotherRefuses) {
  for (const uint64_t seed : Seeds(3)) {
    SCOPED_TRACE(fmt::format("replay with QUORATE_SEED={}", seed));
    Site site(seed);
    ASSERT_TRUE(site.Settle());
    site.Ask(RequestType::kRotateCa);
    Site::Kube cached = site.kube;
    std::deque<std::pair<Step, Site::Sight>> late;
    for (int i = 0; i < 600 && !HasFailure(); ++i) {
      if (site.Chance(2)) Disturb(site);
      if (site.Chance(1)) site.frozen.clear();
      if (site.Chance(30)) site.Pass(10s);
      if (site.Chance(70)) cached = site.kube;
      const Site::Sight sight = site.Look(cached);
      if (const Step step = plan::Plan(sight.observed); IsAct(step)) {
        site.Chance(15) ? void(late.emplace_back(step, sight)) : site.Act(step, sight);
      }
      if (!late.empty() && site.Chance(5)) {
        site.Act(late.front().first, late.front().second);
        late.pop_front();
      }
      site.CheckTrust();
    }
    site.frozen.clear();
    site.Run(1h, 20s);
    ASSERT_TRUE(site.Settle());
    EXPECT_THAT(site.kube.observed.state->requests,
                testing::Each(Field(&RequestRecord::outcome, Outcome::kSucceeded)));
    EXPECT_EQ(site.loaded.at("demo-1-tls").at("ca.crt"), site.kube.secrets["demo-ca"]["tls.crt"]);
  }
}

}  // namespace
}  // namespace quorate::access
