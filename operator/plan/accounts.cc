#include "operator/plan/accounts.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/quote.h"
#include "operator/plan/requests.h"

namespace quorate::plan {
namespace {

using Verb = ChangeAccounts::Verb;

constexpr char kUserEntry[] = "user/";
constexpr char kRoleEntry[] = "role/";

const Accounts& Held(const Observed& observed) { return *observed.security.accounts; }

bool IsListed(const Accounts& held, const std::string& entry) {
  const Permissions* ledger = Find(held.roles, kLedgerRole);
  return ledger != nullptr && ledger->contains({entry});
}

// The entry comes before what it names and goes after it, so that an operator that is killed in
// between never takes its own work for someone else's.
ChangeAccounts AddEntry(const Accounts& held, const std::string& entry) {
  if (!held.roles.contains(kLedgerRole)) return {.verb = Verb::kAddRole, .role = kLedgerRole};
  return {.verb = Verb::kGrantKeys, .role = kLedgerRole, .keys = {entry}};
}

bool IsRoleByHand(const Accounts& held, const std::string& name) {
  return held.roles.contains(name) && !IsListed(held, kRoleEntry + name);
}

bool IsUserByHand(const Accounts& held, const std::string& name) {
  return held.users.contains(name) && !IsListed(held, kUserEntry + name);
}

// The role root needs no record.
bool HasRole(const Accounts& held, const std::string& name) {
  return name == kRoot || held.roles.contains(name);
}

// Here and for users, what is added comes first: no request that is allowed both before and after
// an edit fails in between.
std::optional<Step> NextForRole(const Observed& observed, const std::string& name) {
  const Accounts& held = Held(observed);
  if (IsRoleByHand(held, name)) return std::nullopt;
  if (!IsListed(held, kRoleEntry + name)) return AddEntry(held, kRoleEntry + name);
  const Permissions* actual = Find(held.roles, name);
  if (actual == nullptr) return ChangeAccounts{.verb = Verb::kAddRole, .role = name};
  const Permissions& wanted = observed.security.roles.at(name);
  for (const auto& [keys, rights] : wanted) {
    if (actual->contains(keys) && actual->at(keys) == rights) continue;
    return ChangeAccounts{.verb = Verb::kGrantKeys, .role = name, .keys = keys, .rights = rights};
  }
  for (const auto& [keys, rights] : *actual) {
    if (wanted.contains(keys)) continue;
    return ChangeAccounts{.verb = Verb::kRevokeKeys, .role = name, .keys = keys};
  }
  return std::nullopt;
}

std::optional<Step> NextForPassword(const Accounts& held, const std::string& name) {
  const HeldUser* actual = Find(held.users, name);
  if (actual == nullptr) return ChangeAccounts{Verb::kAddUser, name};
  if (actual->passwordless) return ChangeAccounts{Verb::kDeleteUser, name};
  if (!actual->has_password_of_secret) return ChangeAccounts{Verb::kSetPassword, name};
  return std::nullopt;
}

std::optional<Step> NextForRoles(const Accounts& held, const DeclaredUser& user) {
  const HeldUser* actual = Find(held.users, user.name);
  if (actual == nullptr) return std::nullopt;
  for (const std::string& role : user.roles) {
    if (actual->roles.contains(role) || !HasRole(held, role)) continue;
    return ChangeAccounts{Verb::kGrantRole, user.name, role};
  }
  for (const std::string& role : actual->roles) {
    if (!user.roles.contains(role)) return ChangeAccounts{Verb::kRevokeRole, user.name, role};
  }
  return std::nullopt;
}

std::optional<Step> DeleteSecrets(const Observed& observed, const std::string& user,
                                  const std::string& except) {
  for (const auto& [name, secret] : observed.security.user_secrets) {
    if (secret.user == user && name != except) return Delete{ObjectKind::kSecret, name, secret.uid};
  }
  return std::nullopt;
}

std::optional<Step> NextForSecret(const Observed& observed, const DeclaredUser& user) {
  if (SecretOf(observed, user) != nullptr) return DeleteSecrets(observed, user.name, user.secret);
  if (observed.security.user_problems.contains(user.name)) return std::nullopt;
  return EnsureSecretOf(user);
}

// A Secret holds a certificate for the name, so none is made until the name is ours. Roles do not
// wait for it: trouble with a Secret must not keep a role from being taken away.
std::optional<Step> NextForUser(const Observed& observed, const DeclaredUser& user) {
  const Accounts& held = Held(observed);
  if (IsUserByHand(held, user.name)) return std::nullopt;
  if (!IsListed(held, kUserEntry + user.name)) return AddEntry(held, kUserEntry + user.name);
  if (std::optional<Step> step = NextForRoles(held, user)) return step;
  const UserSecret* secret = SecretOf(observed, user);
  if (secret != nullptr && secret->current) {
    if (std::optional<Step> step = NextForPassword(held, user.name)) return step;
  }
  return NextForSecret(observed, user);
}

std::optional<Step> NextForEntry(const Observed& observed, const KeySpan& entry) {
  const std::string name = entry.key.substr(entry.key.find('/') + 1);
  const Security& declared = observed.security;
  if (name == kRoot || observed.state->undeclared_accounts.contains(entry.key)) return std::nullopt;
  if (entry.key.starts_with(kUserEntry)) {
    if (declared.users.contains(name)) return std::nullopt;
    if (Held(observed).users.contains(name)) return ChangeAccounts{Verb::kDeleteUser, name};
    if (std::optional<Step> step = DeleteSecrets(observed, name, /*except=*/"")) return step;
  } else if (entry.key.starts_with(kRoleEntry)) {
    if (declared.roles.contains(name)) return std::nullopt;
    if (Held(observed).roles.contains(name)) return ChangeAccounts{Verb::kDeleteRole, "", name};
  }
  return ChangeAccounts{.verb = Verb::kRevokeKeys, .role = kLedgerRole, .keys = entry};
}

// The proxies' user and role follow from the spec, and have no resource to wait for.
bool LacksResource(const Observed& observed, const std::string& entry) {
  const std::string name = entry.substr(entry.find('/') + 1);
  const Security& declared = observed.security;
  if (name == kRoot || name == kProxyUser) return false;
  if (entry.starts_with(kUserEntry)) {
    return Held(observed).users.contains(name) && !declared.users.contains(name);
  }
  return entry.starts_with(kRoleEntry) && Held(observed).roles.contains(name) &&
         !declared.roles.contains(name);
}

// Only the deletion of a resource deletes an account. One that came with the data has had no
// resource here yet, so it is kept until it has.
std::optional<Step> TrackUndeclared(const Observed& observed) {
  const State& before = *observed.state;
  std::set<std::string> undeclared;
  if (const Permissions* ledger = Find(Held(observed).roles, kLedgerRole)) {
    for (const auto& [entry, rights] : *ledger) {
      const bool inherited =
          before.inherits_accounts || before.undeclared_accounts.contains(entry.key);
      if (inherited && LacksResource(observed, entry.key)) undeclared.insert(entry.key);
    }
  }
  if (!before.inherits_accounts && undeclared == before.undeclared_accounts) return std::nullopt;
  SaveState save{before};
  save.state.inherits_accounts = false;
  save.state.undeclared_accounts = undeclared;
  if (before.inherits_accounts && !undeclared.empty()) {
    save.event = Event{
        "UndeclaredAccounts",
        fmt::format("these came with the data, have no QuorateUser or QuorateRole, "
                    "and keep their access; apply their resources, or delete them with etcdctl: {}",
                    fmt::join(undeclared, ", ")),
        /*warning=*/true};
  }
  return save;
}

// A step that has failed is passed over, so that it holds up neither other users nor a repair.
std::optional<Step> ToLeader(const Observed& observed, std::optional<Step> step) {
  if (!step || !IsDue(observed, *step)) return std::nullopt;
  if (auto* change = std::get_if<ChangeAccounts>(&*step)) {
    if (!Leader(observed)->read_only.empty()) return std::nullopt;
    change->leader = LeaderName(observed);
  }
  return step;
}

bool HasOutdatedPod(const Observed& observed) {
  return std::ranges::any_of(observed.state->members, [&](const Member& member) {
    const Pod* pod = Find(observed.pods, member.name);
    return member.phase != MemberPhase::kRemoved && pod != nullptr && pod->outdated;
  });
}

Step RecordAuth(const Observed& observed, bool on) {
  State state = *observed.state;
  state.auth = on;
  return SaveState{state, on ? Event{"AuthEnabled", "auth is on"}
                             : Event{"AuthDisabled", "auth is being turned off"}};
}

Condition NotReady(const std::string& reason, const std::string& message) {
  return {"Ready", "False", reason, message};
}

Condition AccountsUnknown(const Observed& observed) {
  const std::string& error = observed.security.accounts_error;
  return {"Ready", "Unknown", "ClusterUnavailable",
          fmt::format("waiting for cluster {} {}", observed.cluster.name,
                      error.empty() ? "to have a leader" : "to list its users: " + error)};
}

Condition MadeByHand(const char* kind, const std::string& name) {
  return NotReady("MadeByHand",
                  fmt::format("the {0} {1} was made by hand and is left alone; delete it, or hand "
                              "it over with `etcdctl role add {2}; etcdctl role grant-permission "
                              "{2} read {0}/{1}`",
                              kind, name, kLedgerRole));
}

Condition Pending(const Observed& observed, const Step& next) {
  if (!observed.failed_steps.contains(StepKeyOf(next))) {
    return NotReady("Changing", "about to " + Describe(next));
  }
  const Wait failure = FailureOf(observed, next);
  return NotReady(failure.reason, failure.message);
}

}  // namespace

const UserSecret* SecretOf(const Observed& observed, const DeclaredUser& user) {
  const UserSecret* secret = Find(observed.security.user_secrets, user.secret);
  return secret != nullptr && secret->user == user.name ? secret : nullptr;
}

Ensure EnsureSecretOf(const DeclaredUser& user) {
  return {.part = Part::kUserSecret, .name = user.secret, .user = user.name};
}

// Its other roles are left alone: they add nothing to the role root.
std::optional<Step> KeepRoot(const Observed& observed) {
  if (!observed.security.accounts) return std::nullopt;
  if (!IsCurrent(observed.secrets, RootSecretName(observed.cluster))) return std::nullopt;
  std::optional<Step> step = NextForPassword(Held(observed), kRoot);
  if (!step && !Held(observed).users.at(kRoot).roles.contains(kRoot)) {
    step = ChangeAccounts{Verb::kGrantRole, kRoot, kRoot};
  }
  return ToLeader(observed, step);
}

std::optional<Step> KeepDeclaredAccounts(const Observed& observed) {
  if (!observed.security.accounts) return std::nullopt;
  if (std::optional<Step> step = TrackUndeclared(observed)) return step;
  for (const auto& [name, permissions] : observed.security.roles) {
    if (std::optional<Step> step = ToLeader(observed, NextForRole(observed, name))) return step;
  }
  for (const auto& [name, user] : observed.security.users) {
    if (std::optional<Step> step = ToLeader(observed, NextForUser(observed, user))) return step;
  }
  const Permissions* ledger = Find(Held(observed).roles, kLedgerRole);
  if (ledger == nullptr) return std::nullopt;
  for (const auto& [entry, rights] : *ledger) {
    if (std::optional<Step> step = ToLeader(observed, NextForEntry(observed, entry))) return step;
  }
  return std::nullopt;
}

// By default members demand certificates unless State::auth is true. So it becomes true only once
// auth is on, and auth goes off only once every member demands them: there is no moment at which
// anyone at all is let in.
std::optional<Step> SwitchAuth(const Observed& observed) {
  if (!observed.security.accounts) return std::nullopt;
  const bool wanted = observed.cluster.spec.auth;
  const bool recorded = observed.state->auth;
  if ((wanted || recorded) && !Held(observed).auth) {
    return ToLeader(observed, ChangeAccounts{Verb::kEnableAuth});
  }
  if (!wanted && HasOutdatedPod(observed)) return std::nullopt;
  if (wanted != recorded) return RecordAuth(observed, wanted);
  if (wanted == Held(observed).auth) return std::nullopt;
  return ToLeader(observed, ChangeAccounts{Verb::kDisableAuth});
}

std::optional<Step> RotateRootPassword(const Observed& observed) {
  const TakenRequest* asked = Running(*observed.state, RequestType::kRotateRootPassword);
  if (asked == nullptr) return std::nullopt;
  const Security& security = observed.security;
  if (security.password_request != asked->request.uid) {
    const std::optional<SecretKey>& source = observed.cluster.spec.root_password;
    if (!source) return ToLeader(observed, NewRootPassword{asked->request.uid});
    return EndRequest(observed, *observed.state, Outcome::kRefused,
                      fmt::format("root's password comes from Secret {}; change it there, and the "
                                  "operator gives root the new one",
                                  source->name));
  }
  if (!security.accounts) return Wait{"RotatingPassword", AccountsUnknown(observed).message};
  if (NextForPassword(Held(observed), kRoot)) return std::nullopt;
  return EndRequest(
      observed, *observed.state, Outcome::kSucceeded,
      fmt::format("root has the new password in Secret {}", RootSecretName(observed.cluster)));
}

bool IsDrastic(const ChangeAccounts& step) {
  return step.verb == Verb::kDeleteUser || step.verb == Verb::kDeleteRole ||
         step.verb == Verb::kDisableAuth;
}

Condition UserReady(const Observed& observed, const std::string& name) {
  if (!observed.security.accounts) return AccountsUnknown(observed);
  const DeclaredUser& user = observed.security.users.at(name);
  if (IsUserByHand(Held(observed), name)) return MadeByHand("user", name);
  if (const Problem* problem = Find(observed.security.user_problems, name)) {
    return NotReady(problem->reason, problem->message);
  }
  if (const std::optional<Step> next = NextForUser(observed, user)) return Pending(observed, *next);
  if (!SecretOf(observed, user)->current) {
    return Pending(observed, EnsureSecretOf(user));
  }
  for (const std::string& role : user.roles) {
    if (HasRole(Held(observed), role)) continue;
    return NotReady("RoleMissing", fmt::format("there is no role {}; create a QuorateRole of that "
                                               "name, or take it out of spec.roles",
                                               Quoted(role)));
  }
  return {"Ready", "True", "AsDeclared", "the user can log in with Secret " + user.secret};
}

Condition RoleReady(const Observed& observed, const std::string& name) {
  if (!observed.security.accounts) return AccountsUnknown(observed);
  if (IsRoleByHand(Held(observed), name)) return MadeByHand("role", name);
  if (const std::optional<Step> next = NextForRole(observed, name)) return Pending(observed, *next);
  return {"Ready", "True", "AsDeclared", "the role has the declared permissions"};
}

}  // namespace quorate::plan
