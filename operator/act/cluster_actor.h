#pragma once

#include <functional>
#include <string>

#include "operator/act/backups.h"
#include "operator/act/no_space_event.h"
#include "operator/act/recovery.h"
#include "operator/kube/events.h"
#include "operator/observe/cluster_observer.h"
#include "operator/reconcile/actor.h"

namespace quorate::act {

// Acts on one cluster through the API server and the members. Use it from one thread.
class ClusterActor final : public reconcile::Actor {
 public:
  // All of these must outlive the actor.
  struct Dependencies {
    const observe::ClusterObserver& observer;
    io::ObjectClient& objects;
    io::MemberClient& members;
    observe::ArchiveResults& archive_results;
    kube::EventRecorder& events;
    const std::function<bool()>& may_act;
  };

  ClusterActor(kube::Key key, std::string uid, const Dependencies& dependencies);

  bool MayAct() const override { return deps_.may_act(); }
  absl::Status Execute(const model::Step& step) override;
  void HintAddresses(bool unsettled) override;
  void UpdateDependentStatuses(const model::Status& summary) override;
  absl::Status WriteStatus(const kube::Json& status) override;
  void RecordEvent(const model::Event& event) override;

 private:
  const observe::View& view() const { return deps_.observer.view(); }

  const kube::Key key_;
  const std::string uid_;
  const Dependencies deps_;
  RecoveryCalls recovery_;
  BackupClient backups_;
  NoSpaceEvent no_space_event_;
};

}  // namespace quorate::act
