#include "member/replica/credentials.h"

#include <absl/strings/escaping.h>

#include <charconv>

#include "member/common/base/hash.h"

namespace quorate::replica {
namespace {

absl::Status ReplaceWithHash(auto& request, int cost, const Salt& salt) {
  QUORATE_ASSIGN_OR_RETURN(const std::string hash, HashPassword(request.password(), cost, salt));
  request.clear_password();
  request.set_hashedpassword(absl::Base64Escape(hash));
  return absl::OkStatus();
}

}  // namespace

std::string NewTokenSecret(Random& random) {
  const uint64_t high = random.Next();
  return fmt::format("{:016x}{:016x}", high, random.Next());
}

std::string TokenText(std::string_view secret, LogIndex index) {
  return fmt::format("{}.{}", secret, Raw(index));
}

api::Caller CallerWithToken(std::string_view token) {
  const size_t dot = token.rfind('.');
  const char* const end = token.data() + token.size();
  uint64_t index = 0;
  api::Caller caller;
  api::Caller::Token& parsed = *caller.mutable_token();
  // A malformed token is left with no hash, which no valid token has.
  if (dot != std::string_view::npos &&
      std::from_chars(token.data() + dot + 1, end, index).ptr == end && index != 0) {
    parsed.set_hash(Sha256(token.substr(0, dot)));
    parsed.set_index(index);
  }
  return caller;
}

// As in etcd, UserAdd ignores `hashedPassword`, and ChangePassword uses it only without a password.
bool HasPassword(const api::Command& command) {
  return command.has_user_add() || !command.user_change_password().password().empty();
}

absl::Status ReplacePasswordWithHash(api::Command& command, int cost, const Salt& salt) {
  if (!command.has_user_add())
    return ReplaceWithHash(*command.mutable_user_change_password(), cost, salt);
  etcdserverpb::AuthUserAddRequest& request = *command.mutable_user_add();
  if (!request.options().no_password()) return ReplaceWithHash(request, cost, salt);
  request.clear_password();
  return absl::OkStatus();
}

}  // namespace quorate::replica
