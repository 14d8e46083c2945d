#include "operator/plan/access/accounts.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/quote.h"
#include "operator/plan/access/quotas.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

using Verb = ChangeAccounts::Verb;

constexpr char kUserEntry[] = "user/";
constexpr char kRoleEntry[] = "role/";

const Accounts& ActualAccounts(const Observed& observed) { return *observed.security.accounts; }

bool IsListed(const Accounts& held, const std::string& entry) {
  const Permissions* ledger = Find(held.roles, kLedgerRole);
  return ledger != nullptr && ledger->contains({entry});
}

// The entry is added before the account and removed after it, so that an operator that is killed in
// between never mistakes its own account for someone else's.
ChangeAccounts AddEntry(const Accounts& held, const std::string& entry) {
  if (!held.roles.contains(kLedgerRole)) return {.verb = Verb::kAddRole, .role = kLedgerRole};
  return {.verb = Verb::kGrantKeys, .role = kLedgerRole, .keys = {entry}};
}

bool IsUnmanagedRole(const Accounts& held, const std::string& name) {
  return held.roles.contains(name) && !IsListed(held, kRoleEntry + name);
}

bool IsUnmanagedUser(const Accounts& held, const std::string& name) {
  return held.users.contains(name) && !IsListed(held, kUserEntry + name);
}

// The role root needs no record.
bool HasRole(const Accounts& held, const std::string& name) {
  return name == kRoot || held.roles.contains(name);
}

// Here and for users, grants come before revocations: a request that is allowed both before and
// after an edit never fails in between.
std::optional<Step> NextForRole(const Observed& observed, const std::string& name) {
  const Accounts& held = ActualAccounts(observed);
  if (IsUnmanagedRole(held, name)) return std::nullopt;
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
  const ActualUser* actual = Find(held.users, name);
  if (actual == nullptr) return ChangeAccounts{Verb::kAddUser, name};
  // Root cannot be deleted while auth is on. It may come without a password from a followed etcd.
  if (actual->passwordless && name == kRoot && held.auth) return std::nullopt;
  if (actual->passwordless) return ChangeAccounts{Verb::kDeleteUser, name};
  if (!actual->has_password_of_secret) return ChangeAccounts{Verb::kSetPassword, name};
  return std::nullopt;
}

std::optional<Step> NextForRoles(const Accounts& held, const DeclaredUser& user) {
  const ActualUser* actual = Find(held.users, user.name);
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

// A Secret holds a certificate for the name, so it is created only once the operator owns the name.
// Roles do not wait for the Secret: a problem with it must not keep a role from being revoked.
std::optional<Step> NextForUser(const Observed& observed, const DeclaredUser& user) {
  const Accounts& held = ActualAccounts(observed);
  if (IsUnmanagedUser(held, user.name)) return std::nullopt;
  if (!IsListed(held, kUserEntry + user.name)) return AddEntry(held, kUserEntry + user.name);
  if (std::optional<Step> step = NextForRoles(held, user)) return step;
  const UserSecret* secret = SecretOf(observed, user);
  if (secret != nullptr && secret->current) {
    if (std::optional<Step> step = NextForPassword(held, user.name)) return step;
  }
  return NextForSecret(observed, user);
}

std::optional<Step> NextForEntry(const WithState& cluster, const KeySpan& entry) {
  const std::string name = entry.key.substr(entry.key.find('/') + 1);
  const Security& declared = cluster.security();
  if (name == kRoot || cluster.state().undeclared_accounts.contains(entry.key)) return std::nullopt;
  if (entry.key.starts_with(kUserEntry)) {
    if (declared.users.contains(name)) return std::nullopt;
    if (ActualAccounts(cluster).users.contains(name))
      return ChangeAccounts{Verb::kDeleteUser, name};
    if (std::optional<Step> step = DeleteSecrets(cluster, name, /*except=*/"")) return step;
  } else if (entry.key.starts_with(kRoleEntry)) {
    if (declared.roles.contains(name)) return std::nullopt;
    if (ActualAccounts(cluster).roles.contains(name))
      return ChangeAccounts{Verb::kDeleteRole, "", name};
  }
  return ChangeAccounts{.verb = Verb::kRevokeKeys, .role = kLedgerRole, .keys = entry};
}

// The proxies' user and role follow from the spec, and have no resource to wait for.
bool LacksResource(const Observed& observed, const std::string& entry) {
  const std::string name = entry.substr(entry.find('/') + 1);
  const Security& declared = observed.security;
  if (name == kRoot || name == kProxyUser) return false;
  if (entry.starts_with(kUserEntry)) {
    return ActualAccounts(observed).users.contains(name) && !declared.users.contains(name);
  }
  return entry.starts_with(kRoleEntry) && ActualAccounts(observed).roles.contains(name) &&
         !declared.roles.contains(name);
}

// Only the deletion of a resource deletes an account. An account that came with the data has had no
// resource here yet, so it is kept.
std::optional<Step> TrackUndeclared(const WithState& cluster) {
  const State& before = cluster.state();
  const auto is_inherited = [&](const std::string& entry) {
    return before.inherits_accounts || before.standby || before.undeclared_accounts.contains(entry);
  };
  std::set<std::string> undeclared;
  if (const Permissions* ledger = Find(ActualAccounts(cluster).roles, kLedgerRole)) {
    for (const auto& [entry, rights] : *ledger) {
      if (is_inherited(entry.key) && LacksResource(cluster, entry.key))
        undeclared.insert(entry.key);
    }
  }
  for (const std::string& entry : QuotasWithoutResource(cluster.security())) {
    if (is_inherited(entry)) undeclared.insert(entry);
  }
  if (!before.inherits_accounts && undeclared == before.undeclared_accounts) return std::nullopt;
  SaveState save{before};
  save.state.inherits_accounts = false;
  save.state.undeclared_accounts = undeclared;
  if (before.inherits_accounts && !undeclared.empty()) {
    save.event =
        Event{"UndeclaredAccounts",
              fmt::format("these users, roles and quotas came with the data, have no resource, "
                          "and stay in force; apply their resources, or delete them by hand: {}",
                          fmt::join(undeclared, ", ")),
              /*warning=*/true};
  }
  return save;
}

// A failed step is skipped, so that it blocks neither other users nor a repair.
std::optional<Step> ToLeader(const WithLeader& cluster, std::optional<Step> step) {
  if (!step || !IsDue(cluster, *step)) return std::nullopt;
  if (auto* change = std::get_if<ChangeAccounts>(&*step)) {
    if (!cluster.leader().read_only.empty() || cluster.leader().follow.standby) return std::nullopt;
    change->leader = cluster.leader_name();
  }
  return step;
}

bool HasOutdatedPod(const WithState& cluster) {
  return std::ranges::any_of(cluster.state().members, [&](const Member& member) {
    const Pod* pod = Find(cluster.pods(), member.name);
    return member.phase != MemberPhase::kRemoved && pod != nullptr && pod->outdated;
  });
}

Step RecordAuth(const WithState& cluster, bool on) {
  State state = cluster.state();
  state.auth = on;
  return SaveState{state, on ? Event{"AuthEnabled", "auth is on"}
                             : Event{"AuthDisabled", "auth is being turned off"}};
}

Condition NotReady(const std::string& reason, const std::string& message) {
  return {"Ready", "False", reason, message};
}

Condition MadeByHand(const char* kind, const std::string& name) {
  return NotReady("MadeByHand",
                  fmt::format("the {0} {1} was not created by the operator, and is left alone; "
                              "delete it, or let the operator manage it with `etcdctl role add "
                              "{2}; etcdctl role grant-permission {2} read {0}/{1}`",
                              kind, name, kLedgerRole));
}

}  // namespace

Condition AccountsUnknown(const Observed& observed) {
  const std::string& error = observed.security.accounts_error;
  return {"Ready", "Unknown", "ClusterUnavailable",
          fmt::format("waiting for cluster {} {}", observed.cluster.name,
                      error.empty() ? "to have a leader" : "to list its users: " + error)};
}

Condition Pending(const Observed& observed, const Step& next) {
  if (observed.state && observed.state->standby && std::holds_alternative<ChangeAccounts>(next)) {
    return NotReady("Standby",
                    "a standby has its source's users and roles; after a promotion, "
                    "the operator will " +
                        Describe(next));
  }
  if (!observed.failed_steps.contains(StepKeyOf(next))) {
    return NotReady("Changing", "about to " + Describe(next));
  }
  const Wait failure = FailureOf(observed, next);
  return NotReady(failure.reason, failure.message);
}

const UserSecret* SecretOf(const Observed& observed, const DeclaredUser& user) {
  const UserSecret* secret = Find(observed.security.user_secrets, user.secret);
  return secret != nullptr && secret->user == user.name ? secret : nullptr;
}

Ensure EnsureSecretOf(const DeclaredUser& user) {
  return {.part = Part::kUserSecret, .name = user.secret, .user = user.name};
}

// Root's other roles are left alone: they add nothing to the role root.
std::optional<Step> EnsureRoot(const WithLeader& cluster) {
  if (!cluster.security().accounts) return std::nullopt;
  if (!IsCurrent(cluster.secrets(), RootSecretName(cluster.resource()))) return std::nullopt;
  std::optional<Step> step = NextForPassword(ActualAccounts(cluster), kRoot);
  if (!step && !ActualAccounts(cluster).users.at(kRoot).roles.contains(kRoot)) {
    step = ChangeAccounts{Verb::kGrantRole, kRoot, kRoot};
  }
  return ToLeader(cluster, step);
}

std::optional<Step> EnsureDeclaredAccounts(const WithLeader& cluster) {
  if (!cluster.security().accounts) return std::nullopt;
  if (std::optional<Step> step = TrackUndeclared(cluster)) return step;
  for (const auto& [name, permissions] : cluster.security().roles) {
    if (std::optional<Step> step = ToLeader(cluster, NextForRole(cluster, name))) return step;
  }
  for (const auto& [name, user] : cluster.security().users) {
    if (std::optional<Step> step = ToLeader(cluster, NextForUser(cluster, user))) return step;
  }
  const Permissions* ledger = Find(ActualAccounts(cluster).roles, kLedgerRole);
  if (ledger == nullptr) return std::nullopt;
  for (const auto& [entry, rights] : *ledger) {
    if (std::optional<Step> step = ToLeader(cluster, NextForEntry(cluster, entry))) return step;
  }
  return std::nullopt;
}

// By default, members require client certificates unless State::auth is true. So State::auth
// becomes true only once auth is on, and auth is turned off only once every member requires
// certificates. At no moment is the cluster open to everyone.
std::optional<Step> SwitchAuth(const WithLeader& cluster) {
  if (!cluster.security().accounts) return std::nullopt;
  const bool wanted = cluster.spec().auth;
  const bool recorded = cluster.state().auth;
  if ((wanted || recorded) && !ActualAccounts(cluster).auth) {
    return ToLeader(cluster, ChangeAccounts{Verb::kEnableAuth});
  }
  if (!wanted && HasOutdatedPod(cluster)) return std::nullopt;
  if (wanted != recorded) return RecordAuth(cluster, wanted);
  if (wanted == ActualAccounts(cluster).auth) return std::nullopt;
  return ToLeader(cluster, ChangeAccounts{Verb::kDisableAuth});
}

std::optional<Step> RotateRootPassword(const Idle& cluster) {
  const RequestRecord* asked = RunningRequest(cluster.state(), RequestType::kRotateRootPassword);
  if (asked == nullptr) return std::nullopt;
  const Security& security = cluster.security();
  if (security.password_request != asked->request.uid) {
    const ActualUser* root = security.accounts ? Find(security.accounts->users, kRoot) : nullptr;
    if (cluster.leader().follow.standby || (root != nullptr && root->passwordless)) {
      return EndRequest(cluster, cluster.state(), Outcome::kRefused,
                        cluster.leader().follow.standby
                            ? "a standby has its source's passwords; change root's there"
                            : "root was created without a password, so it cannot get one");
    }
    const std::optional<SecretKey>& source = cluster.spec().root_password;
    if (!source) return ToLeader(cluster, NewRootPassword{asked->request.uid});
    return EndRequest(cluster, cluster.state(), Outcome::kRefused,
                      fmt::format("root's password comes from Secret {}; change it there, and the "
                                  "operator gives root the new one",
                                  source->name));
  }
  if (!security.accounts) return Wait{"RotatingPassword", AccountsUnknown(cluster).message};
  if (NextForPassword(ActualAccounts(cluster), kRoot)) return std::nullopt;
  return EndRequest(
      cluster, cluster.state(), Outcome::kSucceeded,
      fmt::format("root has the new password in Secret {}", RootSecretName(cluster.resource())));
}

bool IsDestructive(const ChangeAccounts& step) {
  return step.verb == Verb::kDeleteUser || step.verb == Verb::kDeleteRole ||
         step.verb == Verb::kDisableAuth;
}

Condition UserReady(const Observed& observed, const std::string& name) {
  if (!observed.security.accounts) return AccountsUnknown(observed);
  const DeclaredUser& user = observed.security.users.at(name);
  if (IsUnmanagedUser(ActualAccounts(observed), name)) return MadeByHand("user", name);
  if (const Problem* problem = Find(observed.security.user_problems, name)) {
    return NotReady(problem->reason, problem->message);
  }
  if (const std::optional<Step> next = NextForUser(observed, user)) return Pending(observed, *next);
  if (!SecretOf(observed, user)->current) {
    return Pending(observed, EnsureSecretOf(user));
  }
  for (const std::string& role : user.roles) {
    if (HasRole(ActualAccounts(observed), role)) continue;
    return NotReady(
        "RoleMissing",
        fmt::format(
            "there is no role {}; create a QuorateRole of that name, or remove it from spec.roles",
            Quoted(role)));
  }
  return {"Ready", "True", "AsDeclared", "the user can log in with Secret " + user.secret};
}

Condition RoleReady(const Observed& observed, const std::string& name) {
  if (!observed.security.accounts) return AccountsUnknown(observed);
  if (IsUnmanagedRole(ActualAccounts(observed), name)) return MadeByHand("role", name);
  if (const std::optional<Step> next = NextForRole(observed, name)) return Pending(observed, *next);
  return {"Ready", "True", "AsDeclared", "the role has the declared permissions"};
}

}  // namespace quorate::plan
