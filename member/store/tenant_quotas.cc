#include "member/store/tenant_quotas.h"

#include <map>

#include "member/common/base/escape.h"
#include "member/common/etcd/roles.h"
#include "member/store/quota.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

using admin::v1::Quota;

const std::string& SubjectOf(const Quota& quota) {
  return quota.has_user() ? quota.user() : quota.prefix();
}

}  // namespace

absl::Status TenantQuotas::Validate(const Quota& quota) {
  if (SubjectOf(quota).empty() || SubjectOf(quota).size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(
        fmt::format("a quota needs a prefix or a user's name of 1 to {} bytes", kMaxNameBytes));
  }
  if (quota.user() == etcd::kRoot) {
    return absl::InvalidArgumentError(
        "root cannot have a quota, because it must be able to repair");
  }
  if (quota.has_user() && quota.limit() > kMaxRate) {
    return absl::InvalidArgumentError(
        fmt::format("a quota may be at most {} requests per second", kMaxRate));
  }
  return absl::OkStatus();
}

admin::v1::ListQuotasResponse TenantQuotas::List() const {
  admin::v1::ListQuotasResponse response;
  for (const auto& [prefix, quota] : bytes_) {
    (*response.add_quotas() = quota).set_used_bytes(history_.meters().BytesOf(prefix));
  }
  for (const auto& [user, quota] : rates_) *response.add_quotas() = quota;
  return response;
}

uint64_t TenantQuotas::RateOf(std::string_view user) const {
  const auto found = rates_.find(AbslView(user));
  return found == rates_.end() ? 0 : found->second.limit();
}

absl::Status TenantQuotas::Apply(const Quota& quota) {
  const bool exists = (quota.has_user() ? rates_ : bytes_).contains(SubjectOf(quota));
  if (!exists && quota.limit() == 0) {
    return absl::NotFoundError(fmt::format(
        "the {} {} has no quota", quota.has_user() ? "user" : "prefix", Escaped(SubjectOf(quota))));
  }
  if (!exists && bytes_.size() + rates_.size() >= kMaxQuotas) {
    return absl::ResourceExhaustedError(
        fmt::format("a cluster may have at most {} quotas; delete one first", kMaxQuotas));
  }
  Set(quota);
  const std::string name = (quota.has_user() ? "u" : "p") + SubjectOf(quota);
  quota.limit() == 0 ? Erase(batch_, Table::kTenantQuotas, name)
                     : Save(batch_, Table::kTenantQuotas, name, quota);
  return absl::OkStatus();
}

// A member whose sweep lags counts more, and never less. So a put that fits here fits everywhere.
absl::Status TenantQuotas::Admit(const api::Command& command) {
  if (bytes_.empty()) return absl::OkStatus();
  std::map<std::string_view, uint64_t> growths;
  QUORATE_RETURN_IF_ERROR(VisitPuts(history_, command, [&](std::string_view key, uint64_t growth) {
    history_.meters().VisitCovering(
        key, [&](auto prefix, auto&) { growths[prefix] += growth + RoomForDelete(key); });
  }));
  for (const auto& [prefix, growth] : growths) {
    const uint64_t limit = bytes_.find(AbslView(prefix))->second.limit();
    const PrefixMeters::Meter& meter = *history_.meters().Find(prefix);
    if (meter.bytes + growth > limit) history_.FinishPruningOf(prefix);
    if (meter.bytes + growth <= limit) continue;
    return absl::ResourceExhaustedError(
        fmt::format("etcdserver: quota exceeded: the prefix {} may hold {} bytes, with its "
                    "history; deleted and older values count until the next compaction",
                    Escaped(prefix), limit));
  }
  return absl::OkStatus();
}

absl::Status TenantQuotas::Load(std::string_view bytes) {
  static_assert(Table::kHistory < Table::kTenantQuotas);
  Quota quota;
  QUORATE_RETURN_IF_ERROR(Parse(bytes, quota));
  Set(quota);
  return absl::OkStatus();
}

void TenantQuotas::Set(const Quota& quota) {
  Limits& limits = quota.has_user() ? rates_ : bytes_;
  if (quota.limit() == 0) {
    limits.erase(SubjectOf(quota));
    if (!quota.has_user()) history_.meters().Stop(quota.prefix());
  } else if (limits.insert_or_assign(SubjectOf(quota), quota).second && !quota.has_user()) {
    history_.StartMeter(quota.prefix());
  }
}

}  // namespace quorate::store
