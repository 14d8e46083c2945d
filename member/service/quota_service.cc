#include "member/service/quota_service.h"

#include "member/common/base/escape.h"
#include "member/common/client/quota_methods.h"
#include "member/replica/replica.h"
#include "member/service/for_root.h"

namespace quorate::service {
namespace {

using admin::v1::Quota;
using admin::v1::SetQuotaResponse;

absl::Status CheckQuota(const store::Store& store, const Quota& quota) {
  QUORATE_RETURN_IF_ERROR(store::TenantQuotas::Validate(quota));
  if (store.format() < store::kTenantQuotasFormat) {
    return absl::FailedPreconditionError(
        "quotas cannot be set until all members have started with Quorate 0.2 or later");
  }
  // A mistyped name would limit nobody.
  if (quota.has_user() && quota.limit() > 0 && !store.auth().users().contains(quota.user())) {
    return absl::FailedPreconditionError(
        fmt::format("there is no user {}; add the user first", Escaped(quota.user())));
  }
  return absl::OkStatus();
}

void SetTenantQuota(replica::Replica& replica, const api::Caller& caller, const Quota& quota,
                    Reply<SetQuotaResponse> reply) {
  if (const absl::Status valid = CheckQuota(replica.store(), quota); !valid.ok())
    return reply(valid);
  api::Command command;
  *command.mutable_set_tenant_quota() = quota;
  command.mutable_set_tenant_quota()->clear_used_bytes();
  requests::Write(
      replica, caller, std::move(command),
      Then<api::Result>(std::move(reply), [](const auto&) { return SetQuotaResponse(); }));
}

}  // namespace

void AddQuotaService(rpc::Router& router, const host::Host& host) {
  constexpr auto kFresh = requests::Consistency::kLinearizable;
  AddForRoot(router, host, client::kSetQuota, kFresh, SetTenantQuota);
  AddForRoot(router, host, client::kListQuotas, kFresh,
             [](const replica::Replica& replica, const auto& /*caller*/, const auto& /*request*/,
                auto reply) { reply(replica.store().tenant_quotas().List()); });
}

}  // namespace quorate::service
