#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <optional>

#include "member/common/base/clock.h"

namespace quorate {

using Task = absl::AnyInvocable<void()>;

// Work that can block runs beside the event loop, in a lane. A lane runs one piece of work at a
// time, in order, so slow work of one kind never delays another kind.
enum class WorkerQueue {
  kLog,
  kState,
  kSnapshots,
  kReads,
  kPasswords,
  kJson,
  kMaintenance,
  kSpace,      // Measuring the disk, which must go on while other lanes wait for room.
  kShipping,   // Changes on their way to the archive.
  kArchiving,  // Whole copies of the state, to and from other places.
  kProbing,    // Questions to other places, on an operator's behalf.
};
inline constexpr int kWorkerQueueCount = 11;

// The event loop, as the code that runs on it sees it. Call it only from the loop. When the loop
// ends, work that has begun is finished, and all other tasks are destroyed without being run.
class Executor {
 public:
  virtual ~Executor() = default;

  // Runs `task` after the input that is ready now has been handled, so that one task can serve
  // all the requests that arrived together.
  virtual void Defer(Task task) = 0;

  virtual void After(Duration delay, Task task) = 0;

  // Runs `work` in `lane`, and then `done` on the loop.
  virtual void Offload(WorkerQueue lane, Task work, Task done) = 0;
};

// Runs `work` in `lane`, and then gives what it returned to `take` on the loop.
template <typename Work, typename Take>
void Offload(Executor& executor, WorkerQueue lane, Work work, Take take) {
  auto result = std::make_shared<std::optional<decltype(work())>>();
  executor.Offload(
      lane, [result, work = std::move(work)]() mutable { result->emplace(work()); },
      [result, take = std::move(take)]() mutable { take(std::move(**result)); });
}

}  // namespace quorate
