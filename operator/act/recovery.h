#pragma once

#include <functional>

#include "operator/io/member_client.h"
#include "operator/model/step.h"
#include "operator/observe/archive_results.h"
#include "operator/observe/view.h"

namespace quorate::act {

// The steps of a recovery, a restore or an import that call members. Use it from one thread.
class RecoveryCalls {
 public:
  RecoveryCalls(const io::MemberClient& members, const io::ObjectClient& client,
                observe::ArchiveResults& results)
      : members_(members), client_(client), results_(results) {}

  absl::Status List(const model::ListArchive& step);
  // Succeeds if the member has found the point, or has rejected it permanently.
  absl::Status FindPoint(const model::FindPoint& step);
  absl::Status SetReadOnly(const model::SetReadOnly& step);
  absl::Status StartLeases(const model::StartLeases& step);
  absl::Status Fence(const model::Fence& step);
  // Reads the Secrets, then calls `save`, and calls the seed member only if `save` succeeds.
  absl::Status RestoreSeed(const observe::View& view, const model::RestoreSeed& step,
                           const std::function<absl::Status()>& save);

 private:
  const io::MemberClient& members_;
  const io::ObjectClient& client_;
  observe::ArchiveResults& results_;
};

}  // namespace quorate::act
