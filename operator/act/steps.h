#pragma once

#include "operator/act/backups.h"
#include "operator/act/recovery.h"
#include "operator/io/member_client.h"
#include "operator/io/object_client.h"
#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::act {

struct StepClients {
  io::ObjectClient& objects;
  io::MemberClient& members;
  RecoveryCalls& recovery;
  BackupClient& backups;
};

// Executes a step that Plan returned for `view`. The result is as for reconcile::Actor::Execute.
absl::Status ExecuteStep(const model::Step& step, const observe::View& view,
                         const StepClients& clients);

}  // namespace quorate::act
