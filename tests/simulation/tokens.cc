#include "tests/simulation/tokens.h"

#include <absl/strings/match.h>

#include "member/common/base/errors.h"
#include "member/common/etcd/roles.h"
#include "member/replica/credentials.h"
#include "member/replica/replica.h"
#include "member/requests/login.h"
#include "member/requests/requests.h"

namespace quorate::simulation {

bool Tokens::Prepare(Machine& machine) {
  const bool needed = tokens_.empty() || tokens_.back().ended;
  if (needed && context_.world.now() >= next_login_) LogIn(machine);
  return !tokens_.empty();
}

void Tokens::LogIn(Machine& machine) {
  next_login_ = context_.world.now() + milliseconds(400);
  requests::LogIn(
      *machine.replica(), etcd::kRoot, Context::kRootPassword,
      [this, asked = context_.world.now()](const absl::StatusOr<std::string>& token) {
        if (token.ok()) {
          tokens_.push_back({replica::CallerWithToken(*token), asked + context_.options.token_ttl});
        } else if (token.status() != errors::AuthFailed() || !MayEndEarly()) {
          CheckTransient(token.status());
        }
      });
}

void Tokens::ChangePassword(Machine& machine) {
  password_changed_ = true;
  api::Command command;
  command.mutable_user_change_password()->set_name(etcd::kRoot);
  command.mutable_user_change_password()->set_password(Context::kRootPassword);
  const Use use = Pick();
  requests::Write(*machine.replica(), use.caller(), std::move(command),
                  [this, use, issued = tokens_.size()](const absl::StatusOr<api::Result>& result) {
                    if (!CheckResult(use, result.status())) return;
                    for (size_t i = 0; i < issued; ++i) tokens_[i].ended = true;
                    context_.Count("checked: changes of password");
                  });
}

Tokens::Use Tokens::Pick() {
  Token& token = context_.dice.Chance(0.9) ? tokens_.back() : context_.dice.Pick(tokens_);
  return {&token, token.ended};
}

bool Tokens::CheckResult(const Use& use, const absl::Status& result, bool linearizable) {
  const uint64_t issued = use.caller().token().index();
  if (result.ok()) {
    context_.Require(!use.had_ended || !linearizable, "the token of index {} worked after its end",
                     issued);
  } else if (result == errors::InvalidToken()) {
    context_.Require(MayEndEarly() || context_.world.now() >= use.token->safe_until,
                     "the token of index {} was refused for no reason", issued);
    use.token->ended = true;
    context_.Count("checked: refusals of a token");
  } else {
    CheckTransient(result);
  }
  return result.ok();
}

void Tokens::CheckTransient(const absl::Status& error) {
  if (error == errors::NoSpace() && !context_.filled_disks.empty()) {
    return context_.Count("checked: writes refused for a full disk");
  }
  if (context_.restore_requested && absl::StrContains(error.message(), "the cluster is read-only"))
    return context_.Count("recovery: writes refused by a read-only cluster");
  context_.Require(absl::IsUnavailable(error) || error == errors::NeverProposed() ||
                       error == errors::TooManyRequests(),
                   "a request failed with: {}", Message(error));
}

void Tokens::CheckSameValidity(const Machine& one, const Machine& other) {
  for (const Token& token : tokens_) {
    const auto takes = [&](const Machine& machine) {
      return machine.replica()->store().auth().Identify(token.caller).ok();
    };
    context_.Require(takes(one) == takes(other), "{} and {} differ on the token of index {}",
                     one.name(), other.name(), token.caller.token().index());
  }
}

}  // namespace quorate::simulation
