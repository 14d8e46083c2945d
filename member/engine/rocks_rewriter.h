// Only the engine includes this.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/listener.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "member/engine/rewrite_plan.h"
#include "member/engine/rocks_files.h"

namespace quorate::engine {

// Carries out the rewrites of rewrite_plan.h for one database, one at a time, on a thread of its
// own. It takes the place of RocksDB's compactions, which rewrite old tables for a few deletions or
// because a view has ended, and cannot yield to writers. Any thread may call it.
class RocksRewriter final : public rocksdb::EventListener {
 public:
  // Also changes `options`, with which the database must be opened.
  static std::shared_ptr<RocksRewriter> Attach(rocksdb::Options& options,
                                               std::shared_ptr<RocksFiles> files);

  absl::Status Start(rocksdb::DB& db);
  // Call it before the database is closed.
  void Stop();

  // The keys and values in the tables, without compression and without bulk records.
  uint64_t stored_bytes() const { return stored_bytes_; }
  // Rewrites that can wait yield to these writes, but keep up with them.
  void NoteWrite(uint64_t bytes) { written_bytes_.fetch_add(bytes, std::memory_order_relaxed); }

  // See Engine. Reclaim works on the calling thread, and looks at `cancelled` between rewrites.
  rocksdb::Status Reclaim(bool all_tables, const std::atomic<bool>& cancelled);
  void ReclaimInBackground(uint64_t down_to_bytes);

  void OnFlushCompleted(rocksdb::DB* db, const rocksdb::FlushJobInfo& flush) override;

 private:
  using Time = std::chrono::steady_clock::time_point;
  class Cuts;

  struct Target {
    uint64_t bytes = 0;
    // As of the request.
    uint64_t written_bytes = 0;
  };

  // A pause of the rewrites that can wait. It ends at either limit, or when the writes stop.
  struct Rest {
    Time until;
    uint64_t until_written_bytes = 0;
    Time checked;
    uint64_t checked_written_bytes = 0;
  };

  RocksRewriter(const rocksdb::Options& options, std::shared_ptr<RocksFiles> files);

  rocksdb::Status Survey();
  std::shared_ptr<const Levels> levels() const;
  rocksdb::Status FlushAndScope(ReclaimScope& scope);
  uint64_t OldestView() const;
  rocksdb::Status Execute(const Rewrite& rewrite, uint64_t& freed_bytes);
  void Wake();
  void Run();
  std::optional<Time> Advance();
  bool Resting();

  const std::shared_ptr<RocksFiles> files_;
  const std::shared_ptr<Cuts> cuts_;
  const uint64_t buffer_bytes_;
  const uint64_t table_bytes_;
  rocksdb::DB* db_ = nullptr;
  std::atomic<uint64_t> stored_bytes_ = 0;
  std::atomic<uint64_t> written_bytes_ = 0;

  // Held from planning a rewrite until the survey after it.
  std::mutex rewriting_;
  // Keeps an older survey from replacing a newer one.
  std::mutex surveying_;

  // Never held during disk I/O.
  mutable std::mutex mutex_;
  std::condition_variable wakeup_;
  bool woken_ = false;
  std::atomic<bool> running_ = false;
  std::shared_ptr<const Levels> levels_;
  std::optional<Target> requested_;

  // Only the thread uses these.
  Target target_;
  std::optional<ReclaimScope> scope_;
  std::optional<Rest> rest_;

  std::thread thread_;
};

}  // namespace quorate::engine
