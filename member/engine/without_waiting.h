#pragma once

namespace quorate::engine {

// While this object exists, a read on its thread fails if it would have to wait for the disk. So
// the event loop can try a read, and pass it to a worker queue if the bytes are not in memory.
class WithoutWaiting {
 public:
  WithoutWaiting() { innermost = this; }
  WithoutWaiting(const WithoutWaiting&) = delete;
  WithoutWaiting& operator=(const WithoutWaiting&) = delete;
  ~WithoutWaiting() { innermost = outer_; }

  // Whether a read has failed for that reason, whatever error it gave.
  bool missed() const { return missed_; }

  // For engines. Null if reads on this thread may wait.
  static WithoutWaiting* Current() { return innermost; }
  void NoteMiss() { missed_ = true; }

 private:
  static inline thread_local WithoutWaiting* innermost = nullptr;

  WithoutWaiting* const outer_ = innermost;
  bool missed_ = false;
};

}  // namespace quorate::engine
