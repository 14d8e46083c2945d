#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate {

// Writes lines to one output on a thread of its own, so that a reader that has stopped, or a disk
// that hangs, holds up nobody. Any thread may use it. It lasts as long as the process.
class LogWriter {
 public:
  // Past this, the oldest lines are dropped. The newest say why a process ended.
  static constexpr size_t kMaxQueuedBytes = 1 << 20;

  // Both run on the writer's thread. `open` returns a descriptor, and may block.
  using Open = std::function<absl::StatusOr<int>()>;
  // Returns the line that stands in for `count` dropped ones.
  using DescribeLoss = std::function<std::string(uint64_t count)>;

  // Fails if `open` fails within `patience`.
  static absl::StatusOr<std::shared_ptr<LogWriter>> Start(Open open, DescribeLoss describe_loss,
                                                          Duration patience);

  // Never waits for the output. `line` has its newline.
  void Add(std::string line);
  // Returns whether all lines have been written by `deadline`.
  bool AwaitWritten(Instant deadline);
  // Drops all but the newest lines that fit into `bytes`, and keeps at least one.
  void Trim(size_t bytes);

 private:
  void Run(const Open& open, const DescribeLoss& describe_loss);
  void TrimLocked(size_t bytes);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<absl::Status> opened_;
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  uint64_t dropped_ = 0;
  bool writing_ = false;
};

}  // namespace quorate
