#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <set>
#include <string>

#include "member/engine/memory_engine.h"
#include "member/host/host.h"
#include "tests/fakes/machines/sim_disk.h"
#include "tests/fakes/machines/world.h"

namespace quorate::machines {

// A simulated computer that runs one real Host, and provides its clock, disk, network and threads.
class Machine final : private Clock,
                      private Executor,
                      private replica::Transport,
                      private engine::MemoryDisk {
 public:
  static constexpr uint64_t kReserveFloor = 4 << 20;

  Machine(World& world, MemberId id);

  MemberId id() const { return id_; }
  const std::string& name() const { return options_.name; }
  // This machine's member as a configuration lists it before its first start.
  api::Member Describe(api::Member::Role role) const;

  SimDisk& disk() { return disk_; }
  bool on() const { return host_ != nullptr; }
  // The machine must be on.
  host::Host& host() const { return *host_; }
  // Null unless the member is starting or serving.
  replica::Replica* replica() const;
  // Like replica(), but still set after the member stops, until the machine is turned off. One step
  // may both apply entries and take its member out of service, and the host then hides its replica.
  const replica::Replica* last_replica() const;
  bool serving() const { return on() && host_->state() == host::Host::State::kServing; }

  // The machine stays off if its disk fails during the start, or if the member rejects the files
  // that are left after a wipe.
  void Start();
  // Like Start, but returns any other error.
  absl::Status TryToStart();
  // Makes a blank disk join the cluster under this machine's id.
  void Join(ClusterId cluster = World::kCluster);
  // The process ends. Its peers see its connections close, and the page cache survives.
  void Kill();
  // Peers get no response, and what was not synced may be lost.
  void LosePower();
  // Kill or LosePower, at random. It also happens automatically when the disk stops.
  void Crash();
  void Wipe();

  // A snapshot of the volume. The machine must be off to restore it.
  struct DiskCopy {
    SimDisk::Files files;
    engine::MemoryContent engine;
  };
  DiskCopy CopyDisk() const { return {disk_.Copy(), flushed_}; }
  void RestoreDisk(const DiskCopy& copy) {
    disk_.Restore(copy.files);
    flushed_ = copy.engine;
  }

  void WipeEngine() { flushed_.clear(); }
  // What the engine has on disk, for a test to alter while the machine is off.
  engine::MemoryContent& flushed() { return flushed_; }
  // Changes take effect at the next start.
  replica::Options& options() { return options_; }

  void Pause(Duration duration) {
    paused_until_ = std::max(paused_until_, world_.now() + duration);
  }
  // Delays the work in `queue` for this long.
  void Stall(WorkerQueue queue, Duration duration) {
    Instant& free_at = worker_queues_[static_cast<int>(queue)].free_at;
    free_at = std::max(free_at, Now() + duration);
    stalled_until_ = std::max(stalled_until_, free_at);
  }
  bool stalled() const { return world_.now() < stalled_until_; }
  // Stalls every worker queue that writes to the disk.
  void HangDisk(Duration duration) {
    for (const WorkerQueue queue : {WorkerQueue::kLog, WorkerQueue::kState, WorkerQueue::kSnapshots,
                                    WorkerQueue::kMaintenance})
      Stall(queue, duration);
  }
  Instant paused_until() const { return paused_until_; }
  bool paused() const { return world_.now() < paused_until_; }
  // From now on its wall clock is this far ahead.
  void SetClockError(Duration error) { clock_error_ = error; }
  // Has the engine flush, as RocksDB does whenever it likes.
  void FlushEngine();
  // The engine says that it cannot take writes for this long, as when its flushes hang.
  void HoldUpEngine(Duration duration) { engine_behind_until_ = Now() + duration; }
  bool Dials(MemberId peer) const { return peers_.contains(peer); }

 private:
  // Pauses and stalls can swap two events. So each event runs the oldest task, which keeps the
  // order.
  struct WorkerState {
    Instant free_at;
    std::deque<Task> work;
    std::deque<Task> done;
  };

  Instant Now() const override { return world_.now(); }
  WallTime Wall() const override { return WallTime(Now().time_since_epoch() + clock_error_); }
  void Defer(Task task) override;
  void After(Duration delay, Task task) override;
  void Offload(WorkerQueue queue, Task work, Task done) override;
  void SetPeers(const std::vector<api::Member>& peers) override;
  void Send(MemberId to, const api::PeerMessage& message) override;
  absl::Status Occupy(Reserve::Need need, uint64_t bytes) override;
  bool KeepsUp() const override { return Now() >= engine_behind_until_; }
  void TurnOff();

  World& world_;
  const MemberId id_;
  replica::Options options_;
  SimDisk disk_;
  Reserve reserve_{disk_, kReserveFloor};
  const std::unique_ptr<Disk> reserved_disk_ = WithReserve(disk_, reserve_);
  Instant engine_behind_until_;
  engine::MemoryContent flushed_;
  engine::Engine* engine_ = nullptr;
  std::set<MemberId> peers_;
  Instant paused_until_;
  Instant stalled_until_;
  Duration clock_error_{};
  bool wiped_while_on_ = false;
  std::unique_ptr<host::Host> host_;
  WorkerState
      worker_queues_[kWorkerQueueCount];  // Destroyed before the host that its tasks refer to.
  mutable const replica::Replica* last_replica_ = nullptr;
};

}  // namespace quorate::machines
