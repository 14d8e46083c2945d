#include "member/common/base/errors.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

// The user "u" may read [a, c), write [b, d), and do both with the key "k".
class AuthTest : public StoreFixture {
 protected:
  void SetUp() override {
    for (const char* command : {
             "user_add { name: 'root' }",
             "user_grant_role { user: 'root' role: 'root' }",
             "user_add { name: 'u' hashedPassword: 'aGFzaA==' }",
             "role_add { name: 'r' }",
             "user_grant_role { user: 'u' role: 'r' }",
             "role_grant_permission { name: 'r' perm { permType: READ key: 'a' range_end: 'c' } }",
             "role_grant_permission { name: 'r' perm { permType: WRITE key: 'b' range_end: 'd' } }",
             "role_grant_permission { name: 'r' perm { permType: READWRITE key: 'k' } }",
             "auth_enable { }",
             "issue_token { user: 'u' password_hash: 'hash' token_hash: 't' ttl_ms: 8000 }",
         }) {
      ASSERT_OK(Apply(command)) << command;
    }
    Reopen();
  }

  absl::Status AsUser(const std::string& action) {
    return Apply("caller { token { hash: 't' } } " + action).status();
  }
};

TEST_F(AuthTest, ACommandNeedsAnIdentityThatHasThePermission) {
  EXPECT_EQ(Apply("caller { } put { key: 'k' }").status(), errors::UserEmpty());
  EXPECT_EQ(Apply("caller { token { } } put { key: 'k' }").status(), errors::InvalidToken());
  EXPECT_OK(Apply("caller { certificate_name: 'u' } put { key: 'k' }"));
  EXPECT_EQ(Apply("caller { certificate_name: 'x' } put { key: 'k' }").status(),
            errors::PermissionDenied());
  EXPECT_EQ(Apply("caller { certificate_name: 'x' } auth_disable { }").status(),
            errors::UserNotFound());
  EXPECT_EQ(AsUser("compact { revision: 1 }"), errors::PermissionDenied());
  EXPECT_EQ(AsUser("user_change_password { name: 'u' }"), errors::PermissionDenied());
  EXPECT_EQ(AsUser("issue_token { user: 'root' }"), errors::PermissionDenied());
}

TEST_F(AuthTest, EveryOpIsAuthorizedSeparatelyInEitherBranchAtAnyDepth) {
  const std::pair<std::string, bool> ops[] = {
      {"put { key: 'c' }", true},
      {"put { key: 'a' }", false},
      {"put { key: 'b' prev_kv: true }", true},
      {"put { key: 'c' prev_kv: true }", false},
      {"delete_range { key: 'b' range_end: 'd' }", true},
      {"delete_range { key: 'b' range_end: 'd' prev_kv: true }", false},
      {"delete_range { key: 'k' range_end: '\\0' }", false},
      {"txn { compare { key: 'c' } }", false},
      {"txn { success { request_range { key: 'a' range_end: 'c' } } }", true},
      {"txn { success { request_range { key: 'a' range_end: 'ca' } } }", false}};
  for (const auto& [op, allowed] : ops) {
    const absl::Status expected = allowed ? absl::OkStatus() : errors::PermissionDenied();
    EXPECT_EQ(AsUser(op), expected) << op;
    EXPECT_EQ(AsUser("txn { failure { request_txn { success { request_" + op + "} } } }"), expected)
        << op;
  }
}

TEST_F(AuthTest, ATokenFollowsItsUsersPermissions) {
  ASSERT_OK(Apply("role_grant_permission { name: 'r' perm { permType: READ key: 'k' } }"));
  EXPECT_EQ(AsUser("put { key: 'k' }"), errors::PermissionDenied());
  EXPECT_OK(AsUser("put { key: 'b' }"));
  ASSERT_OK(Apply("role_delete { role: 'r' }"));
  EXPECT_EQ(AsUser("put { key: 'b' }"), errors::PermissionDenied());
  EXPECT_TRUE(store_->auth().users().at("u").record.roles().empty());
}

TEST_F(AuthTest, ATokenDoesNotPassToANewUserOfTheSameName) {
  ASSERT_OK(Apply("user_delete { name: 'u' }"));
  ASSERT_OK(Apply("user_add { name: 'u' }"));
  Reopen();
  EXPECT_EQ(AsUser("put { key: 'k' }"), errors::InvalidToken());
}

TEST_F(AuthTest, ANewPasswordEndsTokensAndALoginThatRacedIt) {
  ASSERT_OK(Apply("user_change_password { name: 'u' hashedPassword: 'bmV3' }"));
  EXPECT_EQ(Apply("issue_token { user: 'u' password_hash: 'hash' token_hash: 't' }").status(),
            errors::AuthFailed());
  EXPECT_EQ(AsUser("put { key: 'k' }"), errors::InvalidToken());
}

TEST_F(AuthTest, TurningAuthOffEndsAllTokens) {
  const uint64_t revision = store_->auth().revision();
  ASSERT_OK(Apply("auth_disable { }"));
  EXPECT_OK(AsUser("put { key: 'anything' }"));
  ASSERT_OK(Apply("auth_enable { }"));
  EXPECT_EQ(AsUser("put { key: 'k' }"), errors::InvalidToken());
  EXPECT_EQ(store_->auth().revision(), revision + 1);
}

TEST_F(AuthTest, ATokenEndsOnlyByAnEntryThatComesAfterItsIdleTime) {
  now_ms_ = 5000;
  ASSERT_OK(Apply("touch_tokens { hashes: 't' }"));
  Reopen();
  now_ms_ = 13'000;
  ASSERT_OK(Apply("expire_tokens { }"));
  now_ms_ = 99'000;
  EXPECT_OK(AsUser("put { key: 'k' }"));
  ASSERT_OK(Apply("expire_tokens { }"));
  ASSERT_OK(Apply("touch_tokens { hashes: 't' }"));
  EXPECT_EQ(AsUser("put { key: 'k' }"), errors::InvalidToken());
}

TEST_F(AuthTest, ARefusedChangeHasEtcdsErrorAndChangesNothing) {
  const std::pair<const char*, errors::Error> cases[] = {
      {"user_add { }", errors::UserEmpty},
      {"user_add { name: 'u' }", errors::UserExists},
      {"user_delete { name: 'root' }", errors::InvalidAuthManagement},
      {"user_delete { name: 'x' }", errors::UserNotFound},
      {"user_change_password { name: 'x' }", errors::UserNotFound},
      {"user_grant_role { user: 'u' role: 'x' }", errors::RoleNotFound},
      {"user_revoke_role { name: 'root' role: 'root' }", errors::InvalidAuthManagement},
      {"user_revoke_role { name: 'u' role: 'root' }", errors::RoleNotGranted},
      {"role_add { }", errors::RoleEmpty},
      {"role_add { name: 'r' }", errors::RoleExists},
      {"role_delete { role: 'root' }", errors::InvalidAuthManagement},
      {"role_grant_permission { name: 'r' }", errors::PermissionNotGiven},
      {"role_grant_permission { name: 'r' perm { key: 'b' range_end: 'b' } }",
       errors::InvalidAuthManagement},
      {"role_revoke_permission { role: 'r' key: 'a' }", errors::PermissionNotGranted}};
  const uint64_t revision = store_->auth().revision();
  for (const auto& [command, error] : cases) EXPECT_EQ(Apply(command).status(), error()) << command;
  EXPECT_EQ(store_->auth().revision(), revision);
  EXPECT_EQ(store_->auth().users().size(), 2);
}

using AuthOffTest = StoreFixture;

TEST_F(AuthOffTest, AuthCannotBeEnabledWithoutRoot) {
  EXPECT_EQ(Apply("auth_enable { }").status(), errors::RootUserMissing());
  ASSERT_OK(Apply("user_add { name: 'root' }"));
  EXPECT_EQ(Apply("auth_enable { }").status(), errors::RootRoleMissing());
  EXPECT_EQ(store_->auth().PasswordHash("root").status(), errors::AuthNotEnabled());
}

}  // namespace
}  // namespace quorate::store
