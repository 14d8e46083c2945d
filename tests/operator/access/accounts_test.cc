#include "operator/plan/access/accounts.h"

#include <nlohmann/json.hpp>

#include "member/common/api/access.pb.h"
#include "member/common/base/password.h"
#include "operator/model/accounts_json.h"
#include "operator/plan/plan.h"
#include "tests/operator/access/site.h"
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

void ExpectAsDeclared(const Site& site) {
  const Security& declared = site.kube.observed.security;
  for (const auto& [name, permissions] : declared.roles) {
    EXPECT_EQ(site.accounts.roles.at(name), permissions) << name;
  }
  for (const auto& [name, user] : declared.users) {
    std::set<std::string> roles = user.roles;
    std::erase_if(roles,
                  [&](const std::string& role) { return !site.accounts.roles.contains(role); });
    EXPECT_EQ(site.accounts.users.at(name).roles, roles) << name;
    EXPECT_EQ(site.passwords.at(name), site.kube.secrets.at(user.secret).at("password")) << name;
  }
  EXPECT_EQ(site.passwords.at(kRoot), site.kube.secrets.at("demo-root").at("password"));
}

class Users : public testing::Test {
 protected:
  void SetUp() override {
    declared_.roles["orders"] = On("/orders/");
    site_.Declare("app", {"orders"});
    ASSERT_TRUE(site_.Settle());
    ExpectAsDeclared(site_);
    site_.taken.clear();
  }

  Condition UserReady(const std::string& name) {
    return plan::UserReady(site_.Look(site_.kube).observed, name);
  }

  Site site_;
  Security& declared_ = site_.kube.observed.security;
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
  Site site;
  ASSERT_TRUE(site.Settle());
  EXPECT_THAT(site.accounts.roles, IsEmpty());
}

TEST_F(Users, CauseNoStepWhileNothingChanges) {
  site_.Run(24h, 1h);
  EXPECT_THAT(site_.taken, IsEmpty());
  EXPECT_EQ(UserReady("app").status, "True");
}

TEST_F(Users, AnEditGrantsBeforeItRevokes) {
  declared_.roles["orders"] = On("/");
  site_.Reconcile();
  EXPECT_THAT(site_.taken, ElementsAre(R"(grant "/" to role "orders")",
                                       R"(revoke "/orders/" from role "orders")"));
}

TEST_F(Users, OnesMadeByHandAreLeftAloneAndGetNoSecretEvenIfDeclaredLater) {
  site_.accounts.users["bob"] = {.roles = {"own"}};
  site_.accounts.roles["own"] = On("/bob/");
  site_.Declare("bob", {"orders"});
  declared_.roles["own"] = On("");
  site_.Run(1min);
  EXPECT_THAT(UserReady("bob").message, HasSubstr("quorate:managed read user/bob"));
  EXPECT_EQ(plan::RoleReady(site_.Look(site_.kube).observed, "own").reason, "MadeByHand");
  declared_.users.erase("bob");
  declared_.roles.erase("own");
  site_.Run(1min);
  EXPECT_THAT(site_.taken, IsEmpty());
}

TEST_F(Users, OneThatIsHandedOverIsTakenOverEvenIfItCanHaveNoPassword) {
  site_.accounts.users["bob"] = {.passwordless = true};
  site_.accounts.roles[kLedgerRole][{"user/bob"}] = Rights::kRead;
  site_.Declare("bob", {"orders"});
  ASSERT_TRUE(site_.Settle());
  ExpectAsDeclared(site_);
}

TEST_F(Users, OnesThatCameWithTheDataAreKeptUntilTheyHaveHadAResource) {
  State& state = *site_.kube.observed.state;
  state.inherits_accounts = true;
  declared_.users.clear();
  declared_.roles.clear();
  site_.Run(1min);
  EXPECT_THAT(site_.accounts.users.at("app").roles, ElementsAre("orders"));
  EXPECT_THAT(state.undeclared_accounts, ElementsAre("role/orders", "user/app"));

  site_.Declare("app", {"orders"});
  ASSERT_TRUE(site_.Settle());
  EXPECT_THAT(state.undeclared_accounts, ElementsAre("role/orders"));
  declared_.users.clear();
  site_.accounts.roles.erase("orders");
  site_.Run(1min);
  EXPECT_THAT(site_.accounts.users, Not(Contains(Key("app"))));
  EXPECT_THAT(state.undeclared_accounts, IsEmpty());
}

TEST_F(Users, RootIsNeverDeletedWhateverTheLedgerSays) {
  site_.accounts.roles[kLedgerRole][{"user/root"}] = Rights::kRead;
  site_.Run(1min);
  EXPECT_THAT(site_.taken, IsEmpty());
}

TEST_F(Users, AreAsDeclaredAfterARestoreToAnyEarlierPoint) {
  const auto earlier = std::pair(site_.accounts, site_.passwords);
  declared_.users.erase("app");
  declared_.roles = {{"stock", On("/stock/")}};
  site_.Declare("later", {"stock"});
  site_.Reconcile();
  EXPECT_THAT(site_.accounts.users, Not(Contains(Key("app"))));
  EXPECT_THAT(site_.kube.secrets, Not(Contains(Key("demo-user-app"))));

  std::tie(site_.accounts, site_.passwords) = earlier;
  site_.Reconcile();
  ExpectAsDeclared(site_);
  EXPECT_THAT(site_.accounts.users, ElementsAre(Key("later"), Key("root")));
  EXPECT_THAT(site_.accounts.roles, ElementsAre(Key(kLedgerRole), Key("stock")));
}

TEST_F(Users, AMissingRoleIsNamedAndGivenOnceItExists) {
  site_.Declare("app", {"orders", "stock"});
  site_.Reconcile();
  EXPECT_THAT(UserReady("app").message, HasSubstr("no role \"stock\""));
  site_.accounts.roles["stock"];
  site_.Reconcile();
  EXPECT_EQ(UserReady("app").status, "True");
}

TEST_F(Users, TheOwnersPasswordIsFollowedAndItsLossStopsNoRenewal) {
  site_.Declare("bob").password = {"mine", "word"};
  site_.Reconcile();
  EXPECT_THAT(UserReady("bob").message, HasSubstr("no Secret mine with the key word"));
  EXPECT_EQ(site_.Ready().status, "True");
  site_.given["mine"] = SecretData{{"word", "s3cret\r\n"}};
  site_.Reconcile();
  EXPECT_EQ(site_.passwords.at("bob"), "s3cret");
  site_.given.clear();
  site_.Run(std::chrono::days(100), std::chrono::days(10));
  EXPECT_EQ(site_.passwords.at("bob"), "s3cret");
}

TEST_F(Users, ARenamedSecretKeepsThePassword) {
  const std::string password = site_.passwords.at("app");
  declared_.users.at("app").secret = "a-new-name";
  site_.Reconcile();
  EXPECT_THAT(site_.taken, ElementsAre("write Secret a-new-name", "delete Secret demo-user-app"));
  EXPECT_EQ(site_.kube.secrets.at("a-new-name").at("password"), password);
}

TEST_F(Users, AnOldRootPasswordThatAFormerOperatorSetsLateIsMended) {
  site_.passwords[kRoot] = "set by hand";
  const Site::Sight former = site_.Look(site_.kube);
  const Step late = plan::Plan(former.observed);
  const std::string uid = site_.Ask(RequestType::kRotateRootPassword);
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(site_.Record(uid).outcome, Outcome::kSucceeded);
  const std::string rotated = site_.passwords.at(kRoot);
  site_.Act(late, former);
  EXPECT_NE(site_.passwords.at(kRoot), rotated);
  site_.Reconcile();
  EXPECT_EQ(site_.passwords.at(kRoot), rotated);
  EXPECT_EQ(std::ranges::count(site_.taken, "generate a new password for root"), 1);
}

TEST_F(Users, RootsPasswordIsNotRotatedIfItIsTheOwners) {
  site_.given["mine"] = SecretData{{"password", "s3cret"}};
  site_.spec().root_password = {"mine", "password"};
  const std::string uid = site_.Ask(RequestType::kRotateRootPassword);
  ASSERT_TRUE(site_.Settle());
  EXPECT_EQ(site_.Record(uid).outcome, Outcome::kRefused);
  EXPECT_EQ(site_.passwords.at(kRoot), "s3cret");
}

TEST_F(Users, AuthGoesOffOnlyOnceEveryPodHasFollowedAndIsRecordedOnlyOnceItIsOn) {
  site_.spec().auth = false;
  Observed observed = site_.Look(site_.kube).observed;
  observed.pods.at("demo-3").outdated = true;
  EXPECT_FALSE(plan::SwitchAuth(plan::IfLeader(observed).value()));
  site_.Reconcile();
  EXPECT_THAT(site_.taken, ElementsAre("save the state", "turn auth off"));

  site_.accounts.users.erase(kRoot);
  site_.spec().auth = true;
  site_.taken.clear();
  site_.Reconcile();
  EXPECT_THAT(site_.taken,
              ElementsAre(R"(add user "root")", R"(grant the role "root" to user "root")",
                          "turn auth on", "save the state"));
}

TEST_F(Users, APasswordIsComparedWithItsHashUnlessThatWouldTakeTooLong) {
  const Secrets secrets = site_.Look(site_.kube).secrets;
  const auto matches = [&](const std::string& hash) {
    admin::v1::ListAccessResponse held;
    held.add_users()->set_name("app");
    held.mutable_users(0)->set_password(hash);
    return secrets.Compare(held).users.at("app").has_password_of_secret;
  };
  std::string hash = *HashPassword(site_.passwords.at("app"), 4, {1, 2});
  EXPECT_TRUE(matches(hash));
  EXPECT_FALSE(matches(*HashPassword("another", 4, {1, 2})));
  EXPECT_FALSE(matches(hash.replace(4, 2, "31")));
  EXPECT_FALSE(matches(""));
}

// The owner edits resources, root changes things by hand, and the data goes back to an earlier
// point, each between any two steps of the operator.
void Meddle(Site& site, const std::vector<Accounts>& backups) {
  Security& declared = site.kube.observed.security;
  const std::string user = fmt::format("user{}", site.random() % 3);
  const std::string role = fmt::format("role{}", site.random() % 3);
  const Permissions permissions =
      On(fmt::format("/{}", site.random() % 3), static_cast<Rights>(site.random() % 3));
  const uint64_t choice = site.random() % 12;
  if (choice < 2) site.Declare(user, {role, "by-hand"});
  if (choice == 2) declared.users.erase(user);
  if (choice == 3 || choice == 4) declared.roles[role] = permissions;
  if (choice == 5) declared.roles.erase(role);
  if (choice == 6) site.accounts.users.erase(user);
  if (choice == 7 && site.accounts.roles.contains(role)) site.accounts.roles[role] = permissions;
  if (choice == 8) site.passwords[site.Chance(50) ? user : kRoot] = "set by hand";
  if (choice == 9) site.accounts = backups[site.random() % backups.size()];
  if (choice == 10) site.accounts.auth = !site.accounts.auth;
  if (choice == 11) site.spec().auth = !site.spec().auth;
}

TEST(AccountSimulation, EndsAsDeclaredAndNeverTouchesWhatWasMadeByHand) {
  for (const uint64_t seed : Seeds(8)) {
    SCOPED_TRACE(fmt::format("replay with QUORATE_SEED={}", seed));
    Site site(seed);
    site.spec().tls = false;
    site.accounts.roles["by-hand"] = On("/mine/");
    site.accounts.users["by-hand"] = {.roles = {"by-hand"}};
    std::vector<Accounts> backups;
    for (int i = 0; i < 300; ++i) {
      backups.push_back(site.accounts);
      if (site.Chance(25)) Meddle(site, backups);
      const Site::Sight sight = site.Look(site.kube);
      if (const Step step = plan::Plan(sight.observed); IsAct(step)) site.Act(step, sight);
    }
    ASSERT_TRUE(site.Settle());
    ExpectAsDeclared(site);
    const Security& declared = site.kube.observed.security;
    EXPECT_EQ(site.accounts.auth, site.spec().auth);
    EXPECT_EQ(site.accounts.users.size(), declared.users.size() + 2);
    EXPECT_EQ(site.accounts.roles.size(), declared.roles.size() + 2);
    EXPECT_EQ(site.accounts.roles.at("by-hand"), On("/mine/"));
    EXPECT_THAT(site.accounts.users.at("by-hand").roles, ElementsAre("by-hand"));
    EXPECT_FALSE(site.passwords.contains("by-hand"));
  }
}

}  // namespace
}  // namespace quorate::access
