#include "member/requests/login.h"

#include "member/common/base/errors.h"
#include "member/common/base/hash.h"
#include "member/replica/credentials.h"
#include "member/replica/own_commands.h"
#include "member/replica/replica.h"

namespace quorate::requests {
namespace {

void SignToken(replica::Replica& replica, const std::string& user, const std::string& password_hash,
               Reply<std::string> reply) {
  // The password may have changed while it was being checked.
  const store::Auth& auth = replica.store().auth();
  const absl::StatusOr<std::string> current = auth.PasswordHash(user);
  if (!current.ok()) return reply(current.status());
  if (*current != password_hash) return reply(errors::AuthFailed());
  reply(replica.options().token_signer->Sign({user, auth.revision()},
                                             replica.environment().clock.Wall()));
}

void IssueToken(replica::Replica& replica, const std::string& user,
                const std::string& password_hash, Reply<std::string> reply) {
  std::string secret = replica::NewTokenSecret(replica.environment().random);
  api::Command command = replica::OwnCommand();
  api::IssueToken& issue = *command.mutable_issue_token();
  issue.set_user(user);
  issue.set_password_hash(password_hash);
  issue.set_token_hash(Sha256(secret));
  issue.set_ttl_ms(Milliseconds(replica.options().token_ttl));
  replica.Propose(std::move(command), [secret = std::move(secret), reply = std::move(reply)](
                                          const absl::StatusOr<api::Result>& result) mutable {
    if (!result.ok()) return reply(result.status());
    reply(replica::TokenText(secret, LogIndex{result->index()}));
  });
}

}  // namespace

void LogIn(replica::Replica& replica, std::string user, std::string password,
           Reply<std::string> reply) {
  replica.ReadIndex([&replica, user = std::move(user), password = std::move(password),
                     reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    const absl::StatusOr<std::string> hash = replica.store().auth().PasswordHash(user);
    if (!hash.ok()) return reply(hash.status());
    replica.OffloadOrRefuse(
        WorkerQueue::kPasswords,
        [password = std::move(password), hash = *hash] {
          return PasswordMatches(password, hash) ? absl::OkStatus() : errors::AuthFailed();
        },
        [&replica, user = std::move(user), hash = *hash,
         reply = std::move(reply)](const absl::Status& matched) mutable {
          if (!matched.ok()) return reply(matched);
          const auto issue = replica.options().token_signer ? SignToken : IssueToken;
          issue(replica, user, hash, std::move(reply));
        });
  });
}

}  // namespace quorate::requests
