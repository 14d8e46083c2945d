#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include "member/common/base/disk.h"
#include "member/common/base/volume.h"

namespace quorate {

// Disk space that a member keeps in reserve in case something else fills the disk. When a write
// finds the disk full, only as much as the write needs is released, so that whatever filled the
// disk cannot take the rest. Any thread may use it.
class Reserve {
 public:
  enum class Need {
    // Writes to the WAL, and the engine's flushes. They may use the whole reserve, and then wait
    // for space. On the thread that created the reserve they fail instead of waiting, because that
    // thread runs the event loop.
    kVital,
    // A rewrite that can be retried later. It fails rather than take the reserve below its floor.
    kDeferrable,
  };

  struct Room {
    uint64_t free = 0;
    uint64_t held = 0;
  };

  // `volume` must outlive the reserve.
  Reserve(Volume& volume, uint64_t floor) : volume_(volume), floor_(floor) {}

  uint64_t floor() const { return floor_; }
  // The size of the reserve after the last Refill, or the last write that used it. Neither held nor
  // drawn_on blocks.
  uint64_t held() const { return held_; }
  // Whether a write has found the disk full since the last Refill.
  bool drawn_on() const { return drawn_on_; }

  // Calls `write`, which needs about `bytes`, and retries it while the disk is full and more space
  // can be released. `write` must be safe to repeat, which a sync is not.
  absl::Status Write(Need need, uint64_t bytes, absl::FunctionRef<absl::Status()> write);

  // How many bytes writes of this kind could use now.
  absl::StatusOr<uint64_t> RoomFor(Need need);

  // Brings the reserve to `target`, or as near as it can while `spare` bytes stay free.
  absl::StatusOr<Room> Refill(uint64_t target, uint64_t spare);

  // Call it right after deleting a file of `bytes`. The reserve takes back what it has released,
  // before whatever filled the disk gets that space.
  void Regain(uint64_t bytes);

  // Makes writes fail instead of waiting for space, now and later, so that the process can exit.
  void StopWaiting() { waits_ = false; }

 private:
  bool Release(uint64_t bytes, uint64_t keep);
  void RegainUnused(Need need);
  // Up to the target. `mutex_` must be held.
  void Grow(uint64_t bytes);

  Volume& volume_;
  const uint64_t floor_;
  const std::thread::id loop_thread_ = std::this_thread::get_id();
  // Guards `volume_` and `target_`.
  std::mutex mutex_;
  uint64_t target_ = 0;
  std::atomic<uint64_t> held_ = 0;
  std::atomic<bool> drawn_on_ = false;
  std::atomic<bool> waits_ = true;
};

// Wraps `disk`, so that each operation that needs space is a kVital write of `reserve`. Both must
// outlive the result.
std::unique_ptr<Disk> WithReserve(Disk& disk, Reserve& reserve);

}  // namespace quorate
