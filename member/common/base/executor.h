#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <optional>

#include "member/common/base/clock.h"

namespace quorate {

using Task = absl::AnyInvocable<void()>;

// Work that can block runs outside the event loop, in a worker queue. Each queue runs one task at a
// time, in order, so slow work of one kind never delays another kind.
enum class WorkerQueue {
  kLog,
  kState,
  kSnapshots,
  kReads,
  kWatches,  // Reading history for watchers, who must not wait behind the pages of a list.
  kPasswords,
  kJson,
  kMaintenance,
  kSpace,         // Measuring free space, which must go on while other queues wait for space.
  kShipping,      // Uploading changes to the archive.
  kArchiving,     // Uploading and downloading full copies of the state.
  kProbing,       // Querying a bucket or an etcd on the operator's behalf.
  kFollowing,     // Reading a snapshot or the archive of a standby's source.
  kSpooling,      // Saving what that source sends meanwhile.
  kPast,          // Reading the store's history for `log` and `undelete`.
  kArchivedPast,  // Reading the archive for them.
  kVerifying,     // Restoring the archive, only to check it.
};
inline constexpr int kWorkerQueueCount = 17;

// The event loop, as the code that runs on it sees it. Call it only from the loop. When the loop
// ends, work that has begun is finished, and all other tasks are destroyed without being run.
class Executor {
 public:
  virtual ~Executor() = default;

  // Runs `task` after the input that is ready now has been handled, so that one task can serve
  // all the requests that arrived together.
  virtual void Defer(Task task) = 0;

  virtual void After(Duration delay, Task task) = 0;

  // Runs `work` in `queue`, and then `done` on the loop.
  virtual void Offload(WorkerQueue queue, Task work, Task done) = 0;
};

// Runs `work` in `queue`, and then passes its result to `take` on the loop.
template <typename Work, typename Take>
void Offload(Executor& executor, WorkerQueue queue, Work work, Take take) {
  auto result = std::make_shared<std::optional<decltype(work())>>();
  executor.Offload(
      queue, [result, work = std::move(work)]() mutable { result->emplace(work()); },
      [result, take = std::move(take)]() mutable { take(std::move(**result)); });
}

}  // namespace quorate
