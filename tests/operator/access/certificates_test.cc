// FakeCluster::Run checks all along that nobody holds a certificate that another would refuse.
#include <absl/strings/str_replace.h>
#include <gtest/gtest-spi.h>

#include <deque>

#include "operator/plan/plan.h"
#include "tests/operator/access/fake_cluster.h"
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
    fake_.Declare("app");
    ASSERT_TRUE(fake_.Settle());
    fake_.taken.clear();
  }

  std::string& Value(const std::string& secret, const std::string& key) {
    return fake_.kube.secrets.at(secret).at(key);
  }

  pki::CertificateInfo Served() { return *InfoOf(fake_.loaded.at("demo-2-tls").at("server.crt")); }

  bool MembersAdmit(const std::string& certificate) {
    const std::string& trusted = fake_.loaded.at("demo-2-tls").at("ca.crt");
    return pki::Verify(certificate, trusted, pki::Usage::kClient, fake_.now()).ok();
  }

  pki::KeyPair GiveCa() {
    pki::KeyPair ca = NewCa(fake_.now());
    fake_.supplied["mine"] = AsSecret(ca, ca.certificate);
    fake_.spec().ca_secret = "mine";
    return ca;
  }

  pki::KeyPair GiveServer(const pki::KeyPair& issuer) {
    pki::KeyPair server = NewServer(issuer, fake_.now());
    fake_.supplied["served"] = AsSecret(server, issuer.certificate);
    fake_.spec().server_secret = "served";
    return server;
  }

  FakeCluster fake_;
};

TEST_F(Certificates, AServerCertificateCoversTheServiceAndNamesNoUser) {
  EXPECT_THAT(Served().dns_names,
              IsSupersetOf({"demo", "demo.shop", "demo.shop.svc", "demo.shop.svc.lab.test",
                            "demo-2.demo-peers.shop.svc.lab.test", "localhost"}));
  EXPECT_FALSE(MembersAdmit(Value("demo-2-tls", "server.crt")));
  EXPECT_FALSE(MembersAdmit(Value("demo-2-tls", "peer.crt")));
}

TEST_F(Certificates, AreLeftAloneForTwoThirdsOfTheirLifeAndThenRenewed) {
  const ByName<SecretData> before = fake_.kube.secrets;
  fake_.Run(days(59), days(1));
  EXPECT_THAT(fake_.taken, IsEmpty());
  fake_.Run(days(3), days(1));
  EXPECT_GT(Served().not_after, fake_.now() + days(87));
  for (const char* name : {"demo-root", "demo-user-app"}) {
    EXPECT_NE(Value(name, "tls.key"), before.at(name).at("tls.key"));
    EXPECT_EQ(Value(name, "password"), before.at(name).at("password"));
  }
  EXPECT_EQ(fake_.kube.secrets.at("demo-ca"), before.at("demo-ca"));
}

TEST_F(Certificates, FollowAShorterLifetimeAtOnce) {
  fake_.spec().certificate_lifetime = 1h;
  ASSERT_TRUE(fake_.Settle());
  EXPECT_LE(Served().not_after, fake_.now() + 1h);
}

TEST_F(Certificates, ADamagedSecretIsRepairedWithoutChangingWhatIsRight) {
  const SecretData intact = fake_.kube.secrets.at("demo-root");
  fake_.kube.secrets.at("demo-root").erase("endpoints");
  Value("demo-1-tls", "peer.key") = Value("demo-2-tls", "peer.key");
  const std::string server = Value("demo-1-tls", "server.crt");
  fake_.Reconcile();
  EXPECT_EQ(fake_.kube.secrets.at("demo-root"), intact);
  EXPECT_OK(pki::CheckKeyPair({Value("demo-1-tls", "peer.crt"), Value("demo-1-tls", "peer.key")}));
  EXPECT_EQ(Value("demo-1-tls", "server.crt"), server);
}

TEST_F(Certificates, ACaWithAnotherKeySignsNothing) {
  Value("demo-ca", "tls.key") = Value("demo-peer-ca", "tls.key");
  fake_.spec().certificate_lifetime = 1h;
  fake_.Reconcile();
  EXPECT_THAT(fake_.taken, IsEmpty());
  EXPECT_EQ(fake_.Ready().reason, "AuthorityLost");
}

TEST_F(Certificates, ExtraNamesAreServedBeforeTheClusterIsReadyAndABadOneIsNamed) {
  fake_.spec().extra_names = {"*.example.com", "10.1.2.3", "FD00:0::1"};
  fake_.Reconcile();
  EXPECT_EQ(fake_.Ready().reason, "LoadingCertificates");
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(Served().dns_names, Contains("*.example.com"));
  EXPECT_THAT(Served().ip_addresses, IsSupersetOf({"10.1.2.3", "fd00::1"}));
  fake_.spec().extra_names.emplace_back("1::2::3");
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(fake_.Ready().message, HasSubstr("\"1::2::3\" in spec.tls.extraNames"));
}

TEST_F(Certificates, RotateCaReplacesBothCasOnceAndLeavesNoTrace) {
  const ByName<SecretData> before = fake_.kube.secrets;
  const std::string uid = fake_.CreateOperation(RequestType::kRotateCa);
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.Record(uid).outcome, Outcome::kSucceeded);
  const auto step = [](const char* action) { return Field(&RequestStep::action, action); };
  EXPECT_THAT(fake_.Record(uid).steps,
              ElementsAre(step("OperationStarted"), step("NewCAIntroduced"), step("NewCASigns")));
  for (const auto& [ca, file] :
       {std::pair("demo-ca", "ca.crt"), std::pair("demo-peer-ca", "peer-ca.crt")}) {
    EXPECT_NE(Value(ca, "tls.key"), before.at(ca).at("tls.key"));
    EXPECT_EQ(fake_.loaded.at("demo-3-tls").at(file), Value(ca, "tls.crt"));
    EXPECT_THAT(fake_.kube.secrets.at(ca),
                ElementsAre(Key("request"), Key("tls.crt"), Key("tls.key")));
  }
  EXPECT_FALSE(MembersAdmit(before.at("demo-root").at("tls.crt")));
  fake_.taken.clear();
  fake_.Run(1h, 1min);
  EXPECT_THAT(fake_.taken, IsEmpty());
}

TEST_F(Certificates, NoNewCaSignsUntilEveryMemberSaysThatItTrustsIt) {
  const std::string peers = Value("demo-peer-ca", "tls.crt");
  const std::string clients = Value("demo-ca", "tls.crt");
  fake_.frozen = {"demo-3-tls"};
  fake_.CreateOperation(RequestType::kRotateCa);
  fake_.Run(1h, 1min);
  EXPECT_EQ(Value("demo-peer-ca", "tls.crt"), peers);
  EXPECT_EQ(Value("demo-ca", "tls.crt"), clients);
  EXPECT_THAT(fake_.Ready().message, HasSubstr("demo-3 has not loaded"));
  fake_.frozen.clear();
  EXPECT_TRUE(fake_.Settle());
}

TEST_F(Certificates, AClientThatNeverReloadsItsSecretIsLeftBehind) {
  fake_.frozen = {"demo-user-app"};
  fake_.CreateOperation(RequestType::kRotateCa);
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&failures);
    fake_.Run(4min);
  }
  ASSERT_GT(failures.size(), 0);
  EXPECT_THAT(failures.GetTestPartResult(0).message(), HasSubstr("demo-user-app refuses demo-"));
}

TEST_F(Certificates, CasAreReplacedInTheirLastYearAndOldClientsLastToTheEnd) {
  fake_.spec().certificate_lifetime = years(1);
  const std::string peers = Value("demo-peer-ca", "tls.crt");
  const pki::KeyPair first = KeyPairIn(fake_.kube.secrets.at("demo-ca"));
  const pki::KeyPair tenant =
      *pki::Issue(first, {"tenant", {}, {}, pki::Usage::kClient, years(10)}, fake_.now());
  fake_.Run(years(9) + days(90), days(20));
  ASSERT_TRUE(fake_.Settle());
  EXPECT_NE(Value("demo-peer-ca", "tls.crt"), peers);
  EXPECT_EQ(Value("demo-ca", "tls.crt"), first.certificate);
  EXPECT_EQ(fake_.Ready().status, "True");
  fake_.Run(days(240), days(10));
  EXPECT_NE(Value("demo-ca", "tls.crt"), first.certificate);
  EXPECT_TRUE(MembersAdmit(tenant.certificate));
  fake_.Run(days(60), days(10));
  EXPECT_EQ(Value("demo-root", "ca.crt"), Value("demo-ca", "tls.crt"));
}

TEST_F(Certificates, RotateCaDoesNotWaitForARoutineRotationOrUseItsKey) {
  fake_.spec().certificate_lifetime = years(10);
  fake_.Run(years(9) + days(30), days(30));
  const std::string planned = Value("demo-ca", "next.tls.crt");
  const std::string uid = fake_.CreateOperation(RequestType::kRotateCa);
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.Record(uid).outcome, Outcome::kSucceeded);
  EXPECT_THAT(Value("demo-2-tls", "ca.crt"), Not(HasSubstr(planned)));
}

TEST_F(Certificates, AreReissuedIfAllExpiredDuringHibernation) {
  for (const auto slept : {days(100), days(4000)}) {
    fake_.kube.observed.pods.clear();
    fake_.kube.observed.now += slept;
    fake_.loaded.clear();
    ASSERT_TRUE(fake_.Settle());
    EXPECT_EQ(fake_.kube.observed.pods.size(), 3);
  }
}

TEST_F(Certificates, AreReissuedToRunningMembersAfterALongOperatorOutage) {
  fake_.kube.observed.now += days(4000);
  fake_.Reconcile();
  EXPECT_THAT(fake_.taken, Contains("refresh the certificates of demo-3"));
  fake_.AdvanceTime(1min);
  EXPECT_TRUE(fake_.Settle());
}

TEST_F(Certificates, BothCasAreTrustedWhileSwitchingToOrFromASuppliedCa) {
  const pki::KeyPair mine = GiveCa();
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(Value("demo-root", "ca.crt"), mine.certificate);
  EXPECT_TRUE(pki::IsSignedBy(Value("demo-user-app", "tls.crt"), mine.certificate));
  EXPECT_FALSE(pki::IsSignedBy(Value("demo-1-tls", "peer.crt"), mine.certificate));

  const std::string uid = fake_.CreateOperation(RequestType::kRotateCa);
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(fake_.Record(uid).message, HasSubstr("change Secret mine"));
  EXPECT_EQ(Value("demo-root", "ca.crt"), mine.certificate);

  fake_.spec().ca_secret.clear();
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(Value("demo-1-tls", "ca.crt"), Not(HasSubstr(mine.certificate)));
}

TEST_F(Certificates, ASuppliedCaThatIsRenewedStaysTrustedUntilItExpires) {
  const pki::KeyPair first = GiveCa();
  ASSERT_TRUE(fake_.Settle());
  fake_.Run(days(60), days(5));
  const pki::KeyPair second = GiveCa();
  fake_.Run(days(28), days(1));
  EXPECT_EQ(Value("demo-1-tls", "ca.crt"), second.certificate + first.certificate);
  fake_.Run(days(4), days(1));
  EXPECT_EQ(Value("demo-1-tls", "ca.crt"), second.certificate);
}

TEST_F(Certificates, ASuppliedCaIsTheSameHoweverItsFileWasSaved) {
  GiveCa();
  ASSERT_TRUE(fake_.Settle());
  const std::string trusted = Value("demo-1-tls", "ca.crt");
  for (auto& [key, value] : *fake_.supplied["mine"]) {
    value.pop_back();
    value = "\xEF\xBB\xBF" + absl::StrReplaceAll(value, {{"\n", "\r\n"}});
  }
  fake_.taken.clear();
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.Ready().status, "True");
  EXPECT_EQ(Value("demo-1-tls", "ca.crt"), trusted);
  EXPECT_THAT(fake_.taken, Not(Contains(HasSubstr("write Secret"))));
}

TEST_F(Certificates, AnUnusableCaIsNamedAndChangesNothing) {
  const pki::KeyPair good = NewCa(fake_.now());
  const pki::KeyPair other = NewCa(fake_.now());
  const std::pair<SecretData, std::string> cases[] = {
      {{{"tls.crt", good.certificate}}, "no Secret mine with the key tls.key"},
      {AsSecret({"junk", good.key}, ""), "cannot read certificate"},
      {AsSecret({good.certificate, other.key}, ""), "does not belong"},
      {AsSecret(NewServer(good, fake_.now()), ""), "may not sign"},
      {AsSecret(NewCa(fake_.now() - days(91)), ""), "renew it"},
      {AsSecret(good, other.certificate), "not valid for a server"}};
  fake_.spec().ca_secret = "mine";
  for (const auto& [secret, cause] : cases) {
    fake_.supplied["mine"] = secret;
    fake_.Run(1min);
    EXPECT_THAT(fake_.Ready().message, testing::AllOf(HasSubstr(cause), HasSubstr("caSecretName")));
  }
  EXPECT_THAT(fake_.taken, IsEmpty());
}

TEST_F(Certificates, ASuppliedServerCertificateIsServedAndItsIssuerIsNotTrustedForClients) {
  const pki::KeyPair issuer = NewCa(fake_.now(), years(1));
  const pki::KeyPair first = GiveServer(issuer);
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.loaded.at("demo-1-tls").at("server.crt"), first.certificate);
  EXPECT_EQ(Value("demo-root", "endpoints"), "https://demo.shop.svc:2379");
  EXPECT_FALSE(MembersAdmit(
      pki::Issue(issuer, {"root", {}, {}, pki::Usage::kClient, 1h}, fake_.now())->certificate));

  const pki::KeyPair renewed = GiveServer(issuer);
  fake_.Reconcile();
  EXPECT_EQ(Value("demo-1-tls", "server.crt"), renewed.certificate);

  fake_.spec().server_secret.clear();
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(Value("demo-root", "ca.crt"), Value("demo-ca", "tls.crt"));
  EXPECT_THAT(fake_.kube.secrets.at("demo-ca"), ElementsAre(Key("tls.crt"), Key("tls.key")));
}

TEST_F(Certificates, TheProxyGetsAServerCertificateForItsOwnService) {
  fake_.Declare(kProxyUser).secret = "demo-proxy";
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(InfoOf(Value("demo-proxy", "server.crt"))->dns_names,
              Contains("demo-proxy.shop.svc.lab.test"));
  EXPECT_EQ(Value("demo-proxy", "client-ca.crt"), Value("demo-1-tls", "ca.crt"));
}

void InjectRandomEvent(FakeCluster& fake) {
  const uint64_t choice = fake.random() % 7;
  const pki::KeyPair ca = NewCa(fake.now());
  if (choice == 0) fake.CreateOperation(RequestType::kRotateCa);
  if (choice == 1) fake.supplied["mine"] = AsSecret(ca, "");
  if (choice == 2) fake.supplied["served"] = AsSecret(NewServer(ca, fake.now()), ca.certificate);
  if (choice == 1 || choice == 3) fake.spec().ca_secret = choice == 1 ? "mine" : "";
  if (choice == 2 || choice == 4) fake.spec().server_secret = choice == 2 ? "served" : "";
  if (choice == 5) fake.frozen = {fmt::format("demo-{}-tls", 1 + fake.random() % 3)};
  if (choice == 6) fake.Declare(fmt::format("user{}", fake.random() % 2));
}

// The operator keeps no state between two steps, as if it were killed after each. Its caches lag,
// and some of its writes arrive long after another replica has taken over.
TEST(RotationSimulation, NobodyEverHoldsACertificateThatAnotherRefuses) {
  for (const uint64_t seed : Seeds(3)) {
    SCOPED_TRACE(fmt::format("replay with QUORATE_SEED={}", seed));
    FakeCluster fake(seed);
    ASSERT_TRUE(fake.Settle());
    fake.CreateOperation(RequestType::kRotateCa);
    FakeCluster::Kube cached = fake.kube;
    std::deque<std::pair<Step, FakeCluster::Observation>> late;
    for (int i = 0; i < 600 && !HasFailure(); ++i) {
      if (fake.Chance(2)) InjectRandomEvent(fake);
      if (fake.Chance(1)) fake.frozen.clear();
      if (fake.Chance(30)) fake.AdvanceTime(10s);
      if (fake.Chance(70)) cached = fake.kube;
      const FakeCluster::Observation observation = fake.Observe(cached);
      if (const Step step = plan::Plan(observation.observed); IsAct(step)) {
        fake.Chance(15) ? void(late.emplace_back(step, observation)) : fake.Act(step, observation);
      }
      if (!late.empty() && fake.Chance(5)) {
        fake.Act(late.front().first, late.front().second);
        late.pop_front();
      }
      fake.CheckTrust();
    }
    fake.frozen.clear();
    fake.Run(1h, 20s);
    ASSERT_TRUE(fake.Settle());
    EXPECT_THAT(fake.kube.observed.state->requests,
                testing::Each(Field(&RequestRecord::outcome, Outcome::kSucceeded)));
    EXPECT_EQ(fake.loaded.at("demo-1-tls").at("ca.crt"), fake.kube.secrets["demo-ca"]["tls.crt"]);
  }
}

}  // namespace
}  // namespace quorate::access
