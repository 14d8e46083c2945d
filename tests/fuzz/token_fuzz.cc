// The tokens that clients present.
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include "member/common/base/disk.h"
#include "member/common/base/hash.h"
#include "member/common/base/quote.h"
#include "member/replica/credentials.h"
#include "member/service/jwt/signer.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"
#include "tests/support/temp_dir.h"

namespace quorate::fuzz {
namespace {

// Any text gives a caller with a token, so that a bad token is never mistaken for no token. A
// secret is decoded with its index, whatever bytes it holds.
bool RunToken(std::string_view input) {
  const api::Caller caller = replica::CallerWithToken(input);
  QUORATE_CHECK(
      caller.has_token() && caller.token().hash().empty() == (caller.token().index() == 0), "{}",
      Quoted(input));
  const uint64_t index = 1 + Choose(input, 0, UINT64_MAX);
  const api::Caller issued = replica::CallerWithToken(replica::TokenText(input, LogIndex{index}));
  QUORATE_CHECK(issued.token().hash() == Sha256(input) && issued.token().index() == index, "{}",
                Quoted(input));
  return caller.token().index() != 0;
}

Inputs TokenSeeds() {
  machines::SeededRandom dice(1);
  return {replica::TokenText(replica::NewTokenSecret(dice), LogIndex{UINT64_MAX})};
}

constexpr WallTime kJwtTime{std::chrono::seconds(1'800'000'000)};

const service::JwtKey& SigningKey() {
  static const service::JwtKey key = [] {
    const TempDir dir;
    Must(SystemDisk().Replace(dir.path(), "secret", std::string(32, 's')));
    return Must(service::JwtKey::Load("HS256", dir.path() + "/secret", ""));
  }();
  return key;
}

// The parts are a header and a payload, which are signed here. Claims that pass can be signed and
// read again, and the token passes in no other spelling.
bool RunJwt(std::string_view input) {
  service::JwtSigner signer(SigningKey(), std::chrono::minutes(5));
  QUORATE_CHECK(!signer.Verify(input, kJwtTime), "an unsigned token has passed");
  Parts parts = Split(input);
  for (std::string& part : parts) part = absl::WebSafeBase64Escape(part);
  std::string token = Join(parts, ".");
  token += "." + absl::WebSafeBase64Escape(Must(SigningKey().Sign(token)));
  const auto claims = signer.Verify(token, kJwtTime);
  if (!claims) return false;
  for (const std::string& same : {token, Must(signer.Sign(*claims, kJwtTime))}) {
    const auto again = signer.Verify(same, kJwtTime);
    QUORATE_CHECK(
        again && again->user == claims->user && again->auth_revision == claims->auth_revision,
        "no round trip for {}", Quoted(claims->user));
  }
  token[Choose(input, 0, token.size())] ^= 1 + Choose(input, 1, 255);
  QUORATE_CHECK(!signer.Verify(token, kJwtTime), "an altered token has passed");
  return true;
}

Inputs JwtSeeds() {
  service::JwtSigner signer(SigningKey(), std::chrono::minutes(5));
  Parts parts = absl::StrSplit(Must(signer.Sign({"\"é\"\n", 7}, kJwtTime)), '.');
  parts.pop_back();
  for (std::string& part : parts) absl::WebSafeBase64Unescape(std::string(part), &part);
  return {Join(parts),
          Join({parts[0], R"({"username":"\u0041","revision":1e3,"nbf":5,"a":[{}]})"})};
}

}  // namespace

const Target kToken = {"token", RunToken, TokenSeeds};
const Target kJwt = {"jwt", RunJwt, JwtSeeds};

}  // namespace quorate::fuzz
