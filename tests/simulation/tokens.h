#pragma once

#include <deque>

#include "member/common/api/command.pb.h"
#include "tests/simulation/context.h"

namespace quorate::simulation {

// Root's tokens, which clients use on any member. A token works everywhere until it expires or is
// revoked. Once any member has refused it, it works nowhere.
class Tokens {
 public:
  struct Token {
    api::Caller caller;
    Instant safe_until;
    bool ended = false;
  };

  // The token of one request, and its state when the request began.
  struct Use {
    Token* token;
    bool had_ended;

    const api::Caller& caller() const { return token->caller; }
  };

  explicit Tokens(Context& context) : context_(context) {}

  // Logs in if there is no token that is thought to work. Returns whether there is any token at
  // all.
  bool Prepare(Machine& machine);
  void LogIn(Machine& machine);
  // This revokes all tokens.
  void ChangePassword(Machine& machine);

  // Usually picks the newest token.
  Use Pick();
  // Returns whether the request succeeded. Any error must be one that a fault or the token
  // explains.
  bool CheckResult(const Use& use, const absl::Status& result, bool linearizable = true);
  // The two members have applied the same entries, so they must accept the same tokens.
  void CheckSameValidity(const Machine& one, const Machine& other);

 private:
  bool MayEndEarly() const { return password_changed_ || context_.clocks_jumped; }
  void CheckTransient(const absl::Status& error);

  Context& context_;
  std::deque<Token> tokens_;
  Instant next_login_;
  bool password_changed_ = false;
};

}  // namespace quorate::simulation
