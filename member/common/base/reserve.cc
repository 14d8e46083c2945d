#include "member/common/base/reserve.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "member/common/base/log.h"

namespace quorate {
namespace {

constexpr auto kPauseForRoom = std::chrono::milliseconds(50);
// So that small writes do not each cost a sync.
constexpr uint64_t kReleasesPerFloor = 32;

class ReservedFile final : public File {
 public:
  ReservedFile(std::unique_ptr<File> file, Reserve& reserve)
      : file_(std::move(file)), reserve_(reserve) {}

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    return reserve_.Write(Reserve::Need::kVital, bytes.size(),
                          [&] { return file_->Write(offset, bytes); });
  }
  absl::Status Truncate(uint64_t size) override { return file_->Truncate(size); }
  void StartWriteback() override { file_->StartWriteback(); }
  absl::Status AwaitWriteback() override { return file_->AwaitWriteback(); }
  absl::Status Sync() override { return file_->Sync(); }
  absl::Status Lock() override { return file_->Lock(); }

 private:
  const std::unique_ptr<File> file_;
  Reserve& reserve_;
};

class ReservedDisk final : public Disk {
 public:
  ReservedDisk(Disk& disk, Reserve& reserve) : disk_(disk), reserve_(reserve) {}

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override {
    absl::StatusOr<std::unique_ptr<File>> file;
    QUORATE_RETURN_IF_ERROR(Name([&] { return (file = disk_.Open(path)).status(); }));
    return std::make_unique<ReservedFile>(*std::move(file), reserve_);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return Name([&] { return disk_.Rename(from, to); });
  }

  absl::StatusOr<std::string> Read(const std::string& path) override { return disk_.Read(path); }
  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    return disk_.List(directory);
  }
  absl::Status CreateDirectory(const std::string& directory) override {
    return disk_.CreateDirectory(directory);
  }
  absl::Status SyncDirectory(const std::string& directory) override {
    return disk_.SyncDirectory(directory);
  }
  absl::Status Remove(const std::string& path) override { return disk_.Remove(path); }

 private:
  // A new name can make its directory grow.
  absl::Status Name(absl::FunctionRef<absl::Status()> make) {
    return reserve_.Write(Reserve::Need::kVital, 0, make);
  }

  Disk& disk_;
  Reserve& reserve_;
};

// Running out of file descriptors or memory has the same code.
bool IsFullDisk(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && Message(status).ends_with(kMakeRoom);
}

}  // namespace

absl::Status Reserve::Write(Need need, uint64_t bytes, absl::FunctionRef<absl::Status()> write) {
  for (bool waited = false, drew = false;;) {
    absl::Status written = write();
    if (!IsFullDisk(written)) {
      if (drew) RegainUnused(need);
      return written;
    }
    drawn_on_ = drew = true;
    if (Release(bytes, need == Need::kVital ? 0 : floor_)) continue;
    if (need != Need::kVital || !waits_ || std::this_thread::get_id() == loop_thread_) {
      return written;
    }
    if (!std::exchange(waited, true)) {
      LogWarning("the reserve is used up, so a write waits for room cause={}", Message(written));
    }
    std::this_thread::sleep_for(kPauseForRoom);
  }
}

// Returns whether it gave any.
bool Reserve::Release(uint64_t bytes, uint64_t keep) {
  const std::lock_guard lock(mutex_);
  const uint64_t before = volume_.HeldBytes();
  const uint64_t wanted = std::max(bytes, floor_ / kReleasesPerFloor + 1);
  if (before > keep) volume_.Hold(before - std::min(wanted, before - keep)).IgnoreError();
  held_ = volume_.HeldBytes();
  return held_ < before;
}

// A write that had partly succeeded needs less than was released for it.
void Reserve::RegainUnused(Need need) {
  const std::lock_guard lock(mutex_);
  const uint64_t free = volume_.FreeBytes().value_or(0);
  const uint64_t for_next_writes = need == Need::kVital ? floor_ / kReleasesPerFloor + 1 : 0;
  if (free > for_next_writes) Grow(free - for_next_writes);
}

void Reserve::Regain(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  Grow(bytes);
}

void Reserve::Grow(uint64_t bytes) {
  const uint64_t before = volume_.HeldBytes();
  if (before >= target_) return;
  volume_.Hold(std::min(target_, before + bytes)).IgnoreError();
  held_ = volume_.HeldBytes();
}

absl::StatusOr<uint64_t> Reserve::RoomFor(Need need) {
  const std::lock_guard lock(mutex_);
  QUORATE_ASSIGN_OR_RETURN(const uint64_t free, volume_.FreeBytes());
  const uint64_t held = volume_.HeldBytes();
  return free + held - (need == Need::kVital ? 0 : std::min(held, floor_));
}

absl::StatusOr<Reserve::Room> Reserve::Refill(uint64_t target, uint64_t spare) {
  const std::lock_guard lock(mutex_);
  drawn_on_ = false;
  target_ = target;
  Room room{.held = volume_.HeldBytes()};
  QUORATE_ASSIGN_OR_RETURN(room.free, volume_.FreeBytes());
  const uint64_t possible = std::min(target, room.held + room.free - std::min(room.free, spare));
  if (possible != room.held) {
    // Another writer may have been quicker. The result shows that.
    volume_.Hold(possible).IgnoreError();
    room.held = volume_.HeldBytes();
    QUORATE_ASSIGN_OR_RETURN(room.free, volume_.FreeBytes());
  }
  held_ = room.held;
  return room;
}

std::unique_ptr<Disk> WithReserve(Disk& disk, Reserve& reserve) {
  return std::make_unique<ReservedDisk>(disk, reserve);
}

}  // namespace quorate
