#include "operator/plan/access/quotas.h"

#include <fmt/format.h>

#include "member/common/base/quote.h"
#include "operator/plan/access/accounts.h"
#include "operator/plan/queries/cluster.h"

namespace quorate::plan {
namespace {

// Of several resources for one subject, the lowest limit counts. This gives their names.
std::map<QuotaSubject, std::string> StrictestQuotas(const Security& security) {
  std::map<QuotaSubject, std::string> names;
  for (const auto& [name, quota] : security.quotas) {
    std::string& strictest = names.try_emplace(quota.subject, name).first->second;
    if (quota.limit < security.quotas.at(strictest).limit) strictest = name;
  }
  return names;
}

bool LacksUser(const Accounts& held, const QuotaSubject& subject) {
  return subject.is_user && !held.users.contains(subject.name);
}

bool IsAsDeclared(const Accounts& held, const DeclaredQuota& quota) {
  const ActualQuota* actual = Find(held.quotas, quota.subject);
  return actual != nullptr && *actual == ActualQuota{quota.limit, /*managed=*/true};
}

std::string EntryOf(const QuotaSubject& subject) {
  return (subject.is_user ? "quota/user/" : "quota/prefix/") + subject.name;
}

}  // namespace

std::vector<std::string> QuotasWithoutResource(const Security& security) {
  std::vector<std::string> entries;
  if (!security.accounts) return entries;
  const std::map<QuotaSubject, std::string> declared = StrictestQuotas(security);
  for (const auto& [subject, actual] : security.accounts->quotas) {
    if (actual.managed && !declared.contains(subject)) entries.push_back(EntryOf(subject));
  }
  return entries;
}

// A failed step is skipped, so that it blocks neither other quotas nor a repair.
std::optional<Step> EnsureQuotas(const WithLeader& cluster) {
  const Security& security = cluster.security();
  if (!security.accounts) return std::nullopt;
  const std::map<QuotaSubject, std::string> strictest = StrictestQuotas(security);
  for (const auto& [subject, name] : strictest) {
    const DeclaredQuota& quota = security.quotas.at(name);
    if (IsAsDeclared(*security.accounts, quota) || LacksUser(*security.accounts, subject)) continue;
    SetQuota set{cluster.leader_name(), subject, quota.limit};
    if (IsDue(cluster, set)) return set;
  }
  for (const auto& [subject, actual] : security.accounts->quotas) {
    if (cluster.state().inherits_accounts ||
        cluster.state().undeclared_accounts.contains(EntryOf(subject)))
      continue;
    SetQuota erase{cluster.leader_name(), subject};
    if (actual.managed && !strictest.contains(subject) && IsDue(cluster, erase)) return erase;
  }
  return std::nullopt;
}

Condition QuotaReady(const Observed& observed, const std::string& name) {
  const Security& security = observed.security;
  if (!security.accounts) return AccountsUnknown(observed);
  const DeclaredQuota& quota = security.quotas.at(name);
  if (const std::string other = StrictestQuotas(security).at(quota.subject); other != name) {
    return {
        "Ready", "False", "Duplicate",
        fmt::format("QuorateQuota {} has the same {}, and counts instead; delete one of the two",
                    other, quota.subject.is_user ? "user" : "prefix")};
  }
  if (LacksUser(*security.accounts, quota.subject)) {
    return {"Ready", "False", "UserMissing",
            fmt::format("there is no user {}; create it, or correct spec.user",
                        Quoted(quota.subject.name))};
  }
  if (!IsAsDeclared(*security.accounts, quota)) {
    return Pending(observed, SetQuota{.subject = quota.subject, .limit = quota.limit});
  }
  if (quota.subject.is_user && !security.accounts->auth) {
    return {"Ready", "False", "AuthIsOff", "a user's requests are limited only while auth is on"};
  }
  return {"Ready", "True", "AsDeclared", "the members enforce the quota"};
}

}  // namespace quorate::plan
