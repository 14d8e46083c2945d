#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/base/log_output.h"
#include "member/common/base/status.h"

namespace quorate {

// Writes lines to one output on its own thread, so that a stopped reader or a hung disk blocks no
// caller. Any thread may use it. It lives as long as the process.
class LogWriter {
 public:
  static constexpr size_t kMaxQueuedBytes = 1 << 20;

  // Open, what it returns, and DescribeLoss run on the writer's thread. They may block.
  using Open = std::function<absl::StatusOr<WriteLogLine>()>;
  // Returns the line that is written in place of `count` dropped lines.
  using DescribeLoss = std::function<std::string(uint64_t count)>;

  // Fails if `open` fails within `timeout`. Above `max_bytes`, the oldest lines are dropped,
  // because the newest say why a process ended.
  static absl::StatusOr<std::shared_ptr<LogWriter>> Start(Open open, DescribeLoss describe_loss,
                                                          Duration timeout,
                                                          size_t max_bytes = kMaxQueuedBytes);

  // Never waits for the output. `text` is `lines` whole lines, which are written or dropped
  // together.
  void Add(std::string text, uint64_t lines = 1);
  // How many lines were ever dropped or could not be written, and how many have yet to be written.
  uint64_t lost() const { return lost_; }
  uint64_t unwritten() const { return unwritten_; }
  // Returns whether all lines have been written by `deadline`.
  bool AwaitWritten(Instant deadline);
  // Drops all but the newest lines that fit into `bytes`, and keeps at least one.
  void Trim(size_t bytes);

 private:
  struct Lines {
    std::string text;
    uint64_t count;
  };

  void Run(const Open& open, const DescribeLoss& describe_loss);
  void TrimLocked(size_t bytes);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<absl::Status> opened_;
  std::deque<Lines> lines_;
  size_t max_bytes_ = 0;
  size_t bytes_ = 0;
  // Since the output was last told.
  uint64_t dropped_ = 0;
  std::atomic<uint64_t> lost_ = 0;
  std::atomic<uint64_t> unwritten_ = 0;
  bool writing_ = false;
};

}  // namespace quorate
