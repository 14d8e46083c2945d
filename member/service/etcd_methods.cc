#include "member/service/etcd_methods.h"

#include "member/replica/replica.h"

namespace quorate::service {

absl::StatusOr<replica::Replica*> RunningVoter(const host::Host& host) {
  if (host.is_learner()) return errors::NotForLearner();
  return host.replica();
}

void EtcdMethods::Complete(const host::Host& host, const replica::Replica& replica,
                           bool has_revision, etcdserverpb::ResponseHeader& header) {
  header.set_cluster_id(Raw(host.cluster_id()));
  header.set_member_id(Raw(replica.id()));
  header.set_raft_term(Raw(replica.core().term()));
  if (!has_revision) header.set_revision(replica.store().history().revision());
}

}  // namespace quorate::service
