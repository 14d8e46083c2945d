#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "member/common/base/disk.h"
#include "member/common/base/volume.h"
#include "tests/fakes/machines/seeded_random.h"

namespace quorate::machines {

// A file system in memory that keeps no more across a power cut than POSIX promises.
class SimDisk final : public Disk, public Volume {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override;
  absl::StatusOr<std::string> Read(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override;
  absl::Status CreateDirectory(const std::string& directory) override;
  absl::Status SyncDirectory(const std::string& directory) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status Remove(const std::string& path) override;

  absl::StatusOr<uint64_t> FreeBytes() override { return Free(); }
  uint64_t HeldBytes() override { return held_; }
  absl::Status Hold(uint64_t bytes) override;
  // Makes the engine's files, which are not kept here, take this much.
  absl::Status SetEngineBytes(uint64_t bytes);
  // Something else takes all the free space but `leaving`. What is freed later stays free.
  void Fill(uint64_t leaving = 0) { capacity_ = Used() + leaving; }
  void EndFill() { capacity_.reset(); }

  // Lets `changes` more calls change the disk. Every later one fails, until the next Revive.
  void StopAfter(int changes) { changes_until_stop_ = changes; }
  bool stopped() const { return stopped_; }
  void Revive();

  // The next `count` syncs of a file fail. As on Linux, what they were to write can still be read,
  // and no later sync writes it.
  void FailSyncs(int count) { failing_syncs_ = count; }
  // While it is full, no file grows, whatever is freed. A write stores the part that fits, and
  // fails.
  void SetFull(bool full) { full_ = full; }
  void Erase();

  struct Harm {
    int failed_syncs = 0;
    int refused_writes = 0;
    // The refused writes for which no reserve was left.
    int writes_past_reserve = 0;
    int torn_files = 0;
  };
  const Harm& harm() const { return harm_; }
  bool has_failed() const { return harm_.failed_syncs + harm_.writes_past_reserve > 0; }

  // Of all that was not synced, each sector and each directory entry survives or not, by chance.
  void LosePower(SeededRandom& rng);

  // Changes the stored bytes, as bit rot would.
  void Overwrite(const std::string& path, const std::string& bytes);

  // Each file's bytes, by path.
  using Files = std::map<std::string, std::string>;
  Files Copy() const;
  void Restore(const Files& files);

 private:
  class SimFile;
  struct Inode {
    std::string bytes;
    std::string synced;
    // The ranges of bytes that the next sync writes.
    std::vector<std::pair<size_t, size_t>> dirty;
    // What has reached the disk's cache, and is durable after the next sync of any file.
    std::optional<std::string> cached;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  absl::Status Change();
  uint64_t Used() const;
  uint64_t Free() const;
  absl::Status Refuse();

  std::set<std::string> directories_;
  Names names_;
  Names synced_names_;
  std::vector<std::shared_ptr<Inode>> cached_;
  std::optional<int> changes_until_stop_;
  bool stopped_ = false;
  int failing_syncs_ = 0;
  bool full_ = false;
  std::optional<uint64_t> capacity_;
  uint64_t held_ = 0;
  uint64_t engine_bytes_ = 0;
  Harm harm_;
};

}  // namespace quorate::machines
