#include "operator/observe/accounts.h"

#include "member/common/api/access.pb.h"
#include "member/common/base/hash.h"
#include "operator/plan/queries/cluster.h"

namespace quorate::observe {
namespace {

std::string DigestOf(const absl::StatusOr<admin::v1::ListAccessResponse>& response) {
  return response.ok() ? Sha256(response->SerializeAsString()) : response.status().ToString();
}

}  // namespace

void ObserveAccounts(View& view, io::MemberClient& members) {
  model::Observed& observed = view.observed;
  const std::optional<plan::WithLeader> cluster = plan::IfLeader(observed);
  if (!cluster) return;
  const absl::StatusOr<admin::v1::ListAccessResponse> response =
      members.ListAccess(cluster->leader_name());
  view.accounts_digest = DigestOf(response);
  if (response.ok()) {
    observed.security.accounts = view.secrets->Compare(*response);
    for (const admin::v1::Quota& quota : response->quotas()) {
      const model::QuotaSubject subject{quota.has_user(),
                                        quota.has_user() ? quota.user() : quota.prefix()};
      observed.security.accounts->quotas[subject] = {quota.limit(), quota.managed()};
    }
  } else {
    observed.security.accounts_error = absl::IsUnimplemented(response.status())
                                           ? "its image is too old for that; set a newer spec.image"
                                           : Message(response.status());
  }
}

bool AccountsHaveChanged(const View& view, io::MemberClient& members) {
  const std::optional<plan::WithLeader> cluster = plan::IfLeader(view.observed);
  if (!cluster) return !view.accounts_digest.empty();
  return DigestOf(members.ListAccess(cluster->leader_name())) != view.accounts_digest;
}

}  // namespace quorate::observe
