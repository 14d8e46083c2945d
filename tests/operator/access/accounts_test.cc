#include "operator/plan/access/accounts.h"

#include <nlohmann/json.hpp>

#include "member/common/api/access.pb.h"
#include "member/common/base/password.h"
#include "operator/model/accounts_json.h"
#include "operator/plan/plan.h"
#include "tests/operator/access/fake_cluster.h"
#include "tests/support/matchers.h"

namespace quorate::access {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

Permissions On(const std::string& prefix, Rights rights = Rights::kReadWrite) {
  return {{PrefixSpan(prefix), rights}};
}

void ExpectAsDeclared(const FakeCluster& fake) {
  const Security& declared = fake.kube.observed.security;
  for (const auto& [name, permissions] : declared.roles) {
    EXPECT_EQ(fake.accounts.roles.at(name), permissions) << name;
  }
  for (const auto& [name, user] : declared.users) {
    std::set<std::string> roles = user.roles;
    std::erase_if(roles,
                  [&](const std::string& role) { return !fake.accounts.roles.contains(role); });
    EXPECT_EQ(fake.accounts.users.at(name).roles, roles) << name;
    EXPECT_EQ(fake.passwords.at(name), fake.kube.secrets.at(user.secret).at("password")) << name;
  }
  EXPECT_EQ(fake.passwords.at(kRoot), fake.kube.secrets.at("demo-root").at("password"));
}

class Users : public testing::Test {
 protected:
  void SetUp() override {
    declared_.roles["orders"] = On("/orders/");
    fake_.Declare("app", {"orders"});
    ASSERT_TRUE(fake_.Settle());
    ExpectAsDeclared(fake_);
    fake_.taken.clear();
  }

  Condition UserReady(const std::string& name) {
    return plan::UserReady(fake_.Observe(fake_.kube).observed, name);
  }

  FakeCluster fake_;
  Security& declared_ = fake_.kube.observed.security;
};

TEST(Password, IsTheSameHoweverItsFileWasSaved) {
  for (const char* text : {" pä ss", " pä ss\n", " pä ss\r\n", "\xEF\xBB\xBF pä ss\r\n"}) {
    EXPECT_EQ(*CleanPassword(text), " pä ss");
  }
}

TEST(Password, IsRefusedIfAMemberWouldRefuseIt) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_OK(CleanPassword(std::string(72, 'x')));
  EXPECT_THAT(CleanPassword(std::string(73, 'x')),
              Fails(kInvalid, "is too long; choose one of 1 to 72"));
  EXPECT_THAT(CleanPassword("\n"), Fails(kInvalid, "is empty"));
  EXPECT_THAT(CleanPassword("\xFF\xFEp"), Fails(kInvalid, "UTF-8"));
}

TEST(Role, ItsEntriesBecomeEtcdsRangesAndAddUp) {
  const std::string zero(1, '\0');
  EXPECT_EQ(ReadPermissions(Json::parse(R"({"spec": {"permissions": [
                {"prefix": "", "access": "Read"}, {"prefix": "/é", "access": "Write"},
                {"key": "k", "access": "Read"}, {"key": "k", "access": "Write"}]}})")),
            (Permissions{{{zero, zero}, Rights::kRead},
                         {{"/é", "/ê"}, Rights::kWrite},
                         {{"k", ""}, Rights::kReadWrite}}));
}

TEST(NoUsers, LeaveNoTraceInTheData) {
  FakeCluster fake;
  ASSERT_TRUE(fake.Settle());
  EXPECT_THAT(fake.accounts.roles, IsEmpty());
}

TEST_F(Users, CauseNoStepWhileNothingChanges) {
  fake_.Run(24h, 1h);
  EXPECT_THAT(fake_.taken, IsEmpty());
  EXPECT_EQ(UserReady("app").status, "True");
}

TEST_F(Users, AnEditGrantsBeforeItRevokes) {
  declared_.roles["orders"] = On("/");
  fake_.Reconcile();
  EXPECT_THAT(fake_.taken, ElementsAre(R"(grant "/" to role "orders")",
                                       R"(revoke "/orders/" from role "orders")"));
}

TEST_F(Users, CreatedByHandAreLeftAloneAndGetNoSecretEvenIfDeclaredLater) {
  fake_.accounts.users["bob"] = {.roles = {"own"}};
  fake_.accounts.roles["own"] = On("/bob/");
  fake_.Declare("bob", {"orders"});
  declared_.roles["own"] = On("");
  fake_.Run(1min);
  EXPECT_THAT(UserReady("bob").message, HasSubstr("quorate:managed read user/bob"));
  EXPECT_EQ(plan::RoleReady(fake_.Observe(fake_.kube).observed, "own").reason, "MadeByHand");
  declared_.users.erase("bob");
  declared_.roles.erase("own");
  fake_.Run(1min);
  EXPECT_THAT(fake_.taken, IsEmpty());
}

TEST_F(Users, AUserThatIsHandedOverIsAdoptedEvenIfItCanHaveNoPassword) {
  fake_.accounts.users["bob"] = {.passwordless = true};
  fake_.accounts.roles[kLedgerRole][{"user/bob"}] = Rights::kRead;
  fake_.Declare("bob", {"orders"});
  ASSERT_TRUE(fake_.Settle());
  ExpectAsDeclared(fake_);
}

TEST_F(Users, ThatCameWithTheDataAreKeptUntilTheyHaveHadAResource) {
  State& state = *fake_.kube.observed.state;
  state.inherits_accounts = true;
  declared_.users.clear();
  declared_.roles.clear();
  fake_.Run(1min);
  EXPECT_THAT(fake_.accounts.users.at("app").roles, ElementsAre("orders"));
  EXPECT_THAT(state.undeclared_accounts, ElementsAre("role/orders", "user/app"));

  fake_.Declare("app", {"orders"});
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(state.undeclared_accounts, ElementsAre("role/orders"));
  declared_.users.clear();
  fake_.accounts.roles.erase("orders");
  fake_.Run(1min);
  EXPECT_THAT(fake_.accounts.users, Not(Contains(Key("app"))));
  EXPECT_THAT(state.undeclared_accounts, IsEmpty());
}

TEST_F(Users, RootIsNeverDeletedWhateverTheLedgerSays) {
  fake_.accounts.roles[kLedgerRole][{"user/root"}] = Rights::kRead;
  fake_.Run(1min);
  EXPECT_THAT(fake_.taken, IsEmpty());
}

TEST_F(Users, AreAsDeclaredAfterARestoreToAnyEarlierPoint) {
  const auto earlier = std::pair(fake_.accounts, fake_.passwords);
  declared_.users.erase("app");
  declared_.roles = {{"stock", On("/stock/")}};
  fake_.Declare("later", {"stock"});
  fake_.Reconcile();
  EXPECT_THAT(fake_.accounts.users, Not(Contains(Key("app"))));
  EXPECT_THAT(fake_.kube.secrets, Not(Contains(Key("demo-user-app"))));

  std::tie(fake_.accounts, fake_.passwords) = earlier;
  fake_.Reconcile();
  ExpectAsDeclared(fake_);
  EXPECT_THAT(fake_.accounts.users, ElementsAre(Key("later"), Key("root")));
  EXPECT_THAT(fake_.accounts.roles, ElementsAre(Key(kLedgerRole), Key("stock")));
}

TEST_F(Users, AMissingRoleIsNamedAndGivenOnceItExists) {
  fake_.Declare("app", {"orders", "stock"});
  fake_.Reconcile();
  EXPECT_THAT(UserReady("app").message, HasSubstr("no role \"stock\""));
  fake_.accounts.roles["stock"];
  fake_.Reconcile();
  EXPECT_EQ(UserReady("app").status, "True");
}

TEST_F(Users, ASuppliedPasswordIsFollowedAndItsLossStopsNoRenewal) {
  fake_.Declare("bob").password = {"mine", "word"};
  fake_.Reconcile();
  EXPECT_THAT(UserReady("bob").message, HasSubstr("no Secret mine with the key word"));
  EXPECT_EQ(fake_.Ready().status, "True");
  fake_.supplied["mine"] = SecretData{{"word", "s3cret\r\n"}};
  fake_.Reconcile();
  EXPECT_EQ(fake_.passwords.at("bob"), "s3cret");
  fake_.supplied.clear();
  fake_.Run(std::chrono::days(100), std::chrono::days(10));
  EXPECT_EQ(fake_.passwords.at("bob"), "s3cret");
}

TEST_F(Users, ARenamedSecretKeepsThePassword) {
  const std::string password = fake_.passwords.at("app");
  declared_.users.at("app").secret = "a-new-name";
  fake_.Reconcile();
  EXPECT_THAT(fake_.taken, ElementsAre("write Secret a-new-name", "delete Secret demo-user-app"));
  EXPECT_EQ(fake_.kube.secrets.at("a-new-name").at("password"), password);
}

TEST_F(Users, AnOldRootPasswordThatAFormerOperatorSetsLateIsCorrected) {
  fake_.passwords[kRoot] = "set by hand";
  const FakeCluster::Observation former = fake_.Observe(fake_.kube);
  const Step late = plan::Plan(former.observed);
  const std::string uid = fake_.CreateOperation(RequestType::kRotateRootPassword);
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.Record(uid).outcome, Outcome::kSucceeded);
  const std::string rotated = fake_.passwords.at(kRoot);
  fake_.Act(late, former);
  EXPECT_NE(fake_.passwords.at(kRoot), rotated);
  fake_.Reconcile();
  EXPECT_EQ(fake_.passwords.at(kRoot), rotated);
  EXPECT_EQ(std::ranges::count(fake_.taken, "generate a new password for root"), 1);
}

TEST_F(Users, ASuppliedRootPasswordIsNotRotated) {
  fake_.supplied["mine"] = SecretData{{"password", "s3cret"}};
  fake_.spec().root_password = {"mine", "password"};
  const std::string uid = fake_.CreateOperation(RequestType::kRotateRootPassword);
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.Record(uid).outcome, Outcome::kRefused);
  EXPECT_EQ(fake_.passwords.at(kRoot), "s3cret");
}

TEST_F(Users, AuthGoesOffOnlyOnceEveryPodHasFollowedAndIsRecordedOnlyOnceItIsOn) {
  fake_.spec().auth = false;
  Observed observed = fake_.Observe(fake_.kube).observed;
  observed.pods.at("demo-3").outdated = true;
  EXPECT_FALSE(plan::SwitchAuth(plan::IfLeader(observed).value()));
  fake_.Reconcile();
  EXPECT_THAT(fake_.taken, ElementsAre("save the state", "turn auth off"));

  fake_.accounts.users.erase(kRoot);
  fake_.spec().auth = true;
  fake_.taken.clear();
  fake_.Reconcile();
  EXPECT_THAT(fake_.taken,
              ElementsAre(R"(add user "root")", R"(grant the role "root" to user "root")",
                          "turn auth on", "save the state"));
}

TEST_F(Users, APasswordIsComparedWithItsHashUnlessThatWouldTakeTooLong) {
  const Secrets secrets = fake_.Observe(fake_.kube).secrets;
  const auto matches = [&](const std::string& hash) {
    admin::v1::ListAccessResponse held;
    held.add_users()->set_name("app");
    held.mutable_users(0)->set_password(hash);
    return secrets.Compare(held).users.at("app").has_password_of_secret;
  };
  std::string hash = *HashPassword(fake_.passwords.at("app"), 4, {1, 2});
  EXPECT_TRUE(matches(hash));
  EXPECT_FALSE(matches(*HashPassword("another", 4, {1, 2})));
  EXPECT_FALSE(matches(hash.replace(4, 2, "31")));
  EXPECT_FALSE(matches(""));
}

// Between any two steps of the operator, a user may edit resources, root may change things by hand,
// and the data may be restored to an earlier point.
void MakeRandomChange(FakeCluster& fake, const std::vector<Accounts>& backups) {
  Security& declared = fake.kube.observed.security;
  const std::string user = fmt::format("user{}", fake.random() % 3);
  const std::string role = fmt::format("role{}", fake.random() % 3);
  const Permissions permissions =
      On(fmt::format("/{}", fake.random() % 3), static_cast<Rights>(fake.random() % 3));
  const uint64_t choice = fake.random() % 12;
  if (choice < 2) fake.Declare(user, {role, "by-hand"});
  if (choice == 2) declared.users.erase(user);
  if (choice == 3 || choice == 4) declared.roles[role] = permissions;
  if (choice == 5) declared.roles.erase(role);
  if (choice == 6) fake.accounts.users.erase(user);
  if (choice == 7 && fake.accounts.roles.contains(role)) fake.accounts.roles[role] = permissions;
  if (choice == 8) fake.passwords[fake.Chance(50) ? user : kRoot] = "set by hand";
  if (choice == 9) fake.accounts = backups[fake.random() % backups.size()];
  if (choice == 10) fake.accounts.auth = !fake.accounts.auth;
  if (choice == 11) fake.spec().auth = !fake.spec().auth;
}

TEST(AccountSimulation, EndsAsDeclaredAndNeverTouchesWhatWasMadeByHand) {
  for (const uint64_t seed : Seeds(8)) {
    SCOPED_TRACE(fmt::format("replay with QUORATE_SEED={}", seed));
    FakeCluster fake(seed);
    fake.spec().tls = false;
    fake.accounts.roles["by-hand"] = On("/mine/");
    fake.accounts.users["by-hand"] = {.roles = {"by-hand"}};
    std::vector<Accounts> backups;
    for (int i = 0; i < 300; ++i) {
      backups.push_back(fake.accounts);
      if (fake.Chance(25)) MakeRandomChange(fake, backups);
      const FakeCluster::Observation observation = fake.Observe(fake.kube);
      if (const Step step = plan::Plan(observation.observed); IsAct(step))
        fake.Act(step, observation);
    }
    ASSERT_TRUE(fake.Settle());
    ExpectAsDeclared(fake);
    const Security& declared = fake.kube.observed.security;
    EXPECT_EQ(fake.accounts.auth, fake.spec().auth);
    EXPECT_EQ(fake.accounts.users.size(), declared.users.size() + 2);
    EXPECT_EQ(fake.accounts.roles.size(), declared.roles.size() + 2);
    EXPECT_EQ(fake.accounts.roles.at("by-hand"), On("/mine/"));
    EXPECT_THAT(fake.accounts.users.at("by-hand").roles, ElementsAre("by-hand"));
    EXPECT_FALSE(fake.passwords.contains("by-hand"));
  }
}

}  // namespace
}  // namespace quorate::access
