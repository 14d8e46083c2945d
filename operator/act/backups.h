#pragma once

#include <string>

#include "operator/io/member_client.h"
#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::act {

// Executes the step ServeBackups. Use it from one thread.
class BackupClient {
 public:
  BackupClient(const io::MemberClient& members, io::ObjectClient& client)
      : members_(members), client_(client) {}

  // A failure shows in the QuorateBackup's status or in the log, and never in the cluster's status.
  void Execute(const model::ServeBackups& step, const observe::View& view);

 private:
  // Returns the new status of `resource`, which is the QuorateBackup.
  kube::Json TakeSnapshot(const model::TakeSnapshot& snapshot, const kube::Json& resource,
                          const model::Observed& observed);

  const io::MemberClient& members_;
  io::ObjectClient& client_;
  std::string request_id_;  // Of the last call to TakeSnapshot.
  int failures_ = 0;        // Of the calls with that id.
};

}  // namespace quorate::act
