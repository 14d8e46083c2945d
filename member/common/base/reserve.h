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

// Disk space that a member holds for the moment when something else has taken all the rest. A write
// that finds the disk full gets what it needs from here and no more, so that whatever filled the
// disk cannot take the remainder. Any thread may use it.
class Reserve {
 public:
  enum class Need {
    // The log and the engine's flushes. They may take all, and then wait for room. The thread that
    // made the reserve runs the event loop, so there they fail instead.
    kVital,
    // A rewrite that can be tried again later. It leaves the floor, and fails.
    kDeferrable,
  };

  struct Room {
    uint64_t free = 0;
    uint64_t held = 0;
  };

  // `volume` must outlive it.
  Reserve(Volume& volume, uint64_t floor) : volume_(volume), floor_(floor) {}

  uint64_t floor() const { return floor_; }
  // As of the last Refill or write that drew on it. Neither of these waits.
  uint64_t held() const { return held_; }
  // Whether a write has found the disk full since the last Refill.
  bool drawn_on() const { return drawn_on_; }

  // Calls `write`, which takes about `bytes`, for as long as it fails with ResourceExhausted and
  // more room can be had. It must be safe to repeat, which a sync is not.
  absl::Status Write(Need need, uint64_t bytes, absl::FunctionRef<absl::Status()> write);

  // What such writes could take now.
  absl::StatusOr<uint64_t> RoomFor(Need need);

  // Brings the reserve to `target`, or as near as it can while `spare` bytes stay free.
  absl::StatusOr<Room> Refill(uint64_t target, uint64_t spare);

  // Fails the writes that wait for room, now or later, so that the process can end.
  void StopWaiting() { waits_ = false; }

 private:
  bool Release(uint64_t bytes, uint64_t keep);

  Volume& volume_;
  const uint64_t floor_;
  const std::thread::id loop_thread_ = std::this_thread::get_id();
  // For the volume.
  std::mutex mutex_;
  std::atomic<uint64_t> held_ = 0;
  std::atomic<bool> drawn_on_ = false;
  std::atomic<bool> waits_ = true;
};

// `disk`, but all that takes space is a vital write of `reserve`. Both must outlive it.
std::unique_ptr<Disk> WithReserve(Disk& disk, Reserve& reserve);

}  // namespace quorate
