#include "operator/act/cluster_actor.h"

#include "operator/act/statuses.h"
#include "operator/act/steps.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::act {

using namespace resources;

ClusterActor::ClusterActor(kube::Key key, std::string uid, const Dependencies& dependencies)
    : key_(std::move(key)),
      uid_(std::move(uid)),
      deps_(dependencies),
      recovery_(deps_.members, deps_.objects, deps_.archive_results),
      backups_(deps_.members, deps_.objects),
      no_space_event_(deps_.members) {}

absl::Status ClusterActor::Execute(const model::Step& step) {
  return ExecuteStep(step, view(), {deps_.objects, deps_.members, recovery_, backups_});
}

void ClusterActor::HintAddresses(bool unsettled) {
  deps_.members.HintAddresses(view().observed, view().pod_addresses, unsettled);
}

void ClusterActor::UpdateDependentStatuses(const model::Status& summary) {
  UpdateRequestStatuses(view(), summary, deps_.objects);
  UpdateAccountStatuses(view(), deps_.objects);
  // Unlike the reconciler's Events, this one is not logged, because it names a prefix.
  if (const auto event = no_space_event_.After(view().observed, summary.leader))
    RecordEvent(*event);
}

absl::Status ClusterActor::WriteStatus(const Json& status) {
  return deps_.objects.SetStatus(kCluster, deps_.observer.Resource(), status);
}

void ClusterActor::RecordEvent(const model::Event& event) {
  deps_.events.Record({.kind = kCluster,
                       .key = key_,
                       .uid = uid_,
                       .warning = event.warning,
                       .reason = event.reason,
                       .action = "Reconcile",
                       .note = event.message});
}

}  // namespace quorate::act
