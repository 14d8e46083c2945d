#include "member/service/jwt/signer.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <openssl/ec.h>
#include <openssl/pem.h>

#include <fstream>

#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::service {
namespace {

using enum absl::StatusCode;
using std::chrono::seconds;

constexpr WallTime kNow{seconds(1000)};
constexpr seconds kTtl{60};

class JwtTest : public testing::Test {
 protected:
  JwtTest() { std::ofstream(secret_) << "secret\n"; }

  // Writes the key to the path that it returns, and its public half to that path and ".pub".
  std::string Save(EVP_PKEY* key) {
    std::string path = fmt::format("{}/{}", folder_.path(), ++files_);
    const std::shared_ptr<BIO> private_file(BIO_new_file(path.c_str(), "w"), BIO_free);
    const std::shared_ptr<BIO> public_file(BIO_new_file((path + ".pub").c_str(), "w"), BIO_free);
    PEM_write_bio_PrivateKey(private_file.get(), key, nullptr, nullptr, 0, nullptr, nullptr);
    PEM_write_bio_PUBKEY(public_file.get(), key);
    EVP_PKEY_free(key);
    return path;
  }

  static std::string Token(const JwtKey& key, const std::string& header,
                           const std::string& payload) {
    const std::string text =
        absl::WebSafeBase64Escape(header) + "." + absl::WebSafeBase64Escape(payload);
    return text + "." + absl::WebSafeBase64Escape(key.Sign(text).value());
  }

  JwtKey Hmac() const { return JwtKey::Load("HS256", secret_, "").value(); }

  TempDir folder_;
  const std::string secret_ = folder_.path() + "/secret";
  int files_ = 0;
};

TEST_F(JwtTest, ATokenIsValidUntilItExpiresOrAnyByteChanges) {
  const std::pair<const char*, std::string> cases[] = {
      {"ES256", Save(EVP_EC_gen("P-256"))},
      {"EdDSA", Save(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"))},
      {"HS512", secret_}};
  for (const auto& [method, path] : cases) {
    JwtSigner signer(JwtKey::Load(method, path, "").value(), kTtl);
    const std::string token = signer.Sign({"zoë \"z\"", 7}, kNow).value();
    const JwtSigner::Claims claims = signer.Verify(token, kNow + kTtl - seconds(1)).value();
    EXPECT_EQ(claims.user, "zoë \"z\"");
    EXPECT_EQ(claims.auth_revision, 7);
    EXPECT_FALSE(signer.Verify(token, kNow + kTtl));
    for (size_t i = 0; i < token.size(); ++i) {
      std::string changed = token;
      changed[i] = changed[i] == 'A' ? 'B' : 'A';
      EXPECT_FALSE(signer.Verify(changed, kNow)) << changed;
      EXPECT_FALSE(signer.Verify(token.substr(0, i), kNow)) << i;
    }
  }
}

TEST_F(JwtTest, ASignedTokenNeedsItsClaims) {
  JwtSigner signer(Hmac(), kTtl);
  const auto holds = [&](const std::string& payload) {
    return signer.Verify(Token(Hmac(), R"({"alg":"HS256"})", payload), kNow).has_value();
  };
  EXPECT_TRUE(holds(R"({"username":"a","revision":1,"exp":1001,"nbf":1000})"));
  for (const char* payload :
       {R"({"revision":1})", R"({"username":"a"})", R"({"username":"","revision":1})",
        R"({"username":1,"revision":1})", R"({"username":"a","revision":"1"})",
        R"({"username":"a","revision":-1})", R"({"username":"a","revision":1e30})",
        R"({"username":"a","revision":1,"exp":"never"})",
        R"({"username":"a","revision":1,"nbf":1001})", "[]", "null", ""}) {
    EXPECT_FALSE(holds(payload)) << payload;
  }
}

TEST_F(JwtTest, ATokenCannotChooseItsMethod) {
  const std::string path = Save(EVP_EC_gen("P-256"));
  const JwtKey key = JwtKey::Load("ES256", path, "").value();
  JwtSigner verifier(JwtKey::Load("ES256", "", path + ".pub").value(), kTtl);
  const std::string payload = R"({"username":"root","revision":1})";
  EXPECT_TRUE(verifier.Verify(Token(key, R"({"alg":"ES256"})", payload), kNow));
  const std::string none = Token(key, R"({"alg":"none"})", payload);
  EXPECT_FALSE(verifier.Verify(none, kNow));
  EXPECT_FALSE(verifier.Verify(none.substr(0, none.rfind('.') + 1), kNow));
  const JwtKey public_as_secret = JwtKey::Load("HS256", path + ".pub", "").value();
  EXPECT_FALSE(verifier.Verify(Token(public_as_secret, R"({"alg":"HS256"})", payload), kNow));
  EXPECT_THAT(verifier.Sign({"root", 1}, kNow), Fails(kUnknown, "verify-only"));
}

TEST_F(JwtTest, ATokenInUseIsVerifiedOnceAndAnIdleTokenIsEvicted) {
  JwtSigner signer(Hmac(), kTtl);
  const std::string busy = signer.Sign({"busy", 1}, kNow).value();
  const std::string idle = signer.Sign({"idle", 1}, kNow).value();
  ASSERT_TRUE(signer.Verify(idle, kNow));
  constexpr uint64_t kOthers = 2 * JwtSigner::kCachedTokens;
  for (uint64_t i = 0; i < kOthers; ++i) {
    ASSERT_TRUE(signer.Verify(busy, kNow));
    ASSERT_TRUE(signer.Verify(signer.Sign({"other", i}, kNow).value(), kNow));
  }
  EXPECT_EQ(signer.signature_checks(), kOthers + 2);
  EXPECT_TRUE(signer.Verify(idle, kNow));
  EXPECT_EQ(signer.signature_checks(), kOthers + 3);
}

TEST_F(JwtTest, SaysWhatIsWrongWithTheKeys) {
  const std::string key = Save(EVP_EC_gen("P-256"));
  const std::string other = Save(EVP_EC_gen("P-256"));
  EXPECT_THAT(JwtKey::Load("none", key, ""), Fails(kInvalidArgument, "sign-method \"none\""));
  EXPECT_THAT(JwtKey::Load("ES256", "", ""), Fails(kInvalidArgument, "needs priv-key"));
  EXPECT_THAT(JwtKey::Load("HS256", "", secret_), Fails(kInvalidArgument, "needs priv-key"));
  EXPECT_THAT(JwtKey::Load("RS256", key, ""), Fails(kInvalidArgument, "needs an RSA key"));
  EXPECT_THAT(JwtKey::Load("ES384", key, ""), Fails(kInvalidArgument, "needs a P-384 key"));
  EXPECT_THAT(JwtKey::Load("ES256", secret_, ""), Fails(kInvalidArgument, "PEM file"));
  EXPECT_THAT(JwtKey::Load("ES256", key, other + ".pub"),
              Fails(kInvalidArgument, "not the public key"));
  std::ofstream(secret_).close();
  EXPECT_THAT(JwtKey::Load("HS256", secret_, ""), Fails(kInvalidArgument, "is empty"));
}

}  // namespace
}  // namespace quorate::service
