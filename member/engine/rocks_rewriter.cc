#include "member/engine/rocks_rewriter.h"

#include <rocksdb/convenience.h>
#include <rocksdb/sst_partitioner.h>

#include <algorithm>
#include <map>
#include <utility>

#include "member/common/base/log.h"
#include "member/engine/rocks_database.h"

namespace quorate::engine {
namespace {

// While there are writes, rewrites that can wait get about a twentieth of the time.
constexpr int kRestPerWork = 19;
// After this long without a write, they go on at once.
constexpr std::chrono::milliseconds kQuiet(50);
// For a rewrite that has failed, or that waits for a view to end.
constexpr std::chrono::seconds kRetryAfter(1);

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

TableInfo Describe(const rocksdb::LiveFileMetaData& file, const rocksdb::TableProperties& table) {
  const bool compressed = table.compression_name != "NoCompression";
  // Without samples, RocksDB gives both codecs the same figure.
  const bool sampled =
      table.fast_compression_estimated_data_size != table.slow_compression_estimated_data_size;
  const uint64_t estimate = sampled ? table.fast_compression_estimated_data_size : 0;
  return {.name = file.name,
          .number = file.file_number,
          .first_key = file.smallestkey,
          .last_key = file.largestkey,
          .bytes = table.raw_key_size + table.raw_value_size,
          .value_bytes = table.raw_value_size,
          .records = table.num_entries,
          .deletions = table.num_deletions,
          .oldest_write = file.smallest_seqno,
          .newest_write = file.largest_seqno,
          .compressed = compressed,
          .compressed_bytes = compressed ? table.data_size : estimate};
}

// Leaves `levels` empty if the tables changed meanwhile.
rocksdb::Status ReadLevels(rocksdb::DB& db, std::optional<Levels>& levels) {
  std::vector<rocksdb::LiveFileMetaData> files;
  db.GetLiveFilesMetaData(&files);
  rocksdb::TablePropertiesCollection by_path;
  if (rocksdb::Status read = db.GetPropertiesOfAllTables(&by_path); !read.ok()) return read;
  std::map<std::string_view, const rocksdb::TableProperties*> by_name;
  for (const auto& [path, table] : by_path) by_name[FileName(path)] = table.get();

  Levels found;
  for (const rocksdb::LiveFileMetaData& file : files) {
    if (file.level == kLastLevel && file.smallestkey >= kFirstBulkKey) continue;
    const auto table = by_name.find(FileName(file.name));
    if (table == by_name.end()) return rocksdb::Status::OK();
    found[file.level].push_back(Describe(file, *table->second));
  }
  levels = std::move(found);
  return rocksdb::Status::OK();
}

class Cutter final : public rocksdb::SstPartitioner {
 public:
  explicit Cutter(std::vector<std::string> cuts) : cuts_(std::move(cuts)) {}

  const char* Name() const override { return "Cutter"; }
  bool CanDoTrivialMove(const rocksdb::Slice&, const rocksdb::Slice&) override { return false; }

  rocksdb::PartitionerResult ShouldPartition(const rocksdb::PartitionerRequest& request) override {
    while (next_ < cuts_.size() && cuts_[next_] <= request.prev_user_key->ToStringView()) ++next_;
    const bool cut =
        next_ < cuts_.size() && cuts_[next_] <= request.current_user_key->ToStringView();
    return cut ? rocksdb::kRequired : rocksdb::kNotRequired;
  }

 private:
  const std::vector<std::string> cuts_;
  size_t next_ = 0;
};

}  // namespace

// Gives RocksDB the cuts of the rewrite in progress.
class RocksRewriter::Cuts final : public rocksdb::SstPartitionerFactory {
 public:
  const char* Name() const override { return "Cuts"; }
  std::unique_ptr<rocksdb::SstPartitioner> CreatePartitioner(
      const rocksdb::SstPartitioner::Context&) const override {
    return std::make_unique<Cutter>(keys);
  }

  std::vector<std::string> keys;
};

RocksRewriter::RocksRewriter(const rocksdb::Options& options, std::shared_ptr<RocksFiles> files)
    : files_(std::move(files)),
      cuts_(std::make_shared<Cuts>()),
      buffer_bytes_(options.write_buffer_size),
      table_bytes_(options.target_file_size_base) {}

std::shared_ptr<RocksRewriter> RocksRewriter::Attach(rocksdb::Options& options,
                                                     std::shared_ptr<RocksFiles> files) {
  const std::shared_ptr<RocksRewriter> rewriter(new RocksRewriter(options, std::move(files)));
  options.disable_auto_compactions = true;
  options.num_levels = kLastLevel + 1;
  options.sst_partitioner_factory = rewriter->cuts_;
  options.listeners.push_back(rewriter);
  return rewriter;
}

absl::Status RocksRewriter::Start(rocksdb::DB& db) {
  db_ = &db;
  QUORATE_RETURN_IF_ERROR(FromRocks(Survey()));
  running_ = true;
  thread_ = std::thread([this] { Run(); });
  return absl::OkStatus();
}

void RocksRewriter::Stop() {
  if (!running_.exchange(false)) return;
  Wake();
  // Ends the rewrite in progress. As closing the database would, it flushes first.
  rocksdb::CancelAllBackgroundWork(db_, /*wait=*/false);
  thread_.join();
}

void RocksRewriter::OnFlushCompleted(rocksdb::DB* /*db*/, const rocksdb::FlushJobInfo& /*flush*/) {
  if (!running_) return;
  if (const rocksdb::Status surveyed = Survey(); !surveyed.ok()) {
    LogWarning("cannot list the state's tables cause={}", surveyed.ToString());
  }
  Wake();
}

rocksdb::Status RocksRewriter::Survey() {
  const std::lock_guard surveying(surveying_);
  std::optional<Levels> found;
  while (!found) {
    if (rocksdb::Status read = ReadLevels(*db_, found); !read.ok()) return read;
  }
  uint64_t bytes = 0;
  for (const std::vector<TableInfo>& level : *found) bytes += BytesOf(level);
  stored_bytes_ = bytes;
  auto levels = std::make_shared<const Levels>(*std::move(found));
  const std::lock_guard lock(mutex_);
  levels_.swap(levels);
  return rocksdb::Status::OK();
}

std::shared_ptr<const Levels> RocksRewriter::levels() const {
  const std::lock_guard lock(mutex_);
  return levels_;
}

rocksdb::Status RocksRewriter::FlushAndScope(ReclaimScope& scope) {
  scope.last_write = db_->GetLatestSequenceNumber();
  rocksdb::Status status = db_->Flush({});
  if (status.ok()) status = Survey();
  const std::shared_ptr<const Levels> now = levels();
  for (const TableInfo& table : now->back()) {
    scope.last_table = std::max(scope.last_table, table.number);
  }
  return status;
}

uint64_t RocksRewriter::OldestView() const {
  uint64_t views = 0;
  uint64_t oldest = 0;
  db_->GetIntProperty(rocksdb::DB::Properties::kOldestSnapshotSequence, &oldest);
  db_->GetIntProperty(rocksdb::DB::Properties::kNumSnapshots, &views);
  return views > 0 ? oldest : RewritePlanner::kNoView;
}

rocksdb::Status RocksRewriter::Execute(const Rewrite& rewrite, uint64_t& freed_bytes) {
  rocksdb::CompactionOptions options;
  options.compression = rewrite.compress ? kCodec : rocksdb::kNoCompression;
  options.output_file_size_limit = table_bytes_;
  cuts_->keys = rewrite.cuts;
  std::vector<std::string> inputs;
  for (const TableInfo& table : rewrite.inputs) inputs.push_back(table.name);
  std::vector<std::string> outputs;
  rocksdb::Status status =
      db_->CompactFiles(options, inputs, rewrite.output_level, /*output_path_id=*/-1, &outputs);
  files_->OnRewriteEnded(status);
  if (rocksdb::Status surveyed = Survey(); status.ok()) status = surveyed;

  freed_bytes = BytesOf(rewrite.inputs);
  const std::shared_ptr<const Levels> now = levels();
  for (const TableInfo& table : now->back()) {
    if (std::ranges::count(outputs, FileName(table.name), FileName) > 0) {
      freed_bytes -= std::min(freed_bytes, table.bytes);
    }
  }
  return status;
}

rocksdb::Status RocksRewriter::Reclaim(bool all_tables, const std::atomic<bool>& cancelled) {
  ReclaimScope scope{.all_tables = all_tables};
  std::unique_lock rewriting(rewriting_, std::defer_lock);
  rocksdb::Status status = FlushAndScope(scope);
  // This loop does the required rewrites in the thread's place.
  rewriting.lock();
  while (status.ok() && !cancelled) {
    const std::shared_ptr<const Levels> now = levels();
    const RewritePlanner planner(*now, buffer_bytes_, table_bytes_);
    std::optional<Rewrite> rewrite = planner.Required(scope);
    if (!rewrite) rewrite = planner.Reclaiming(scope);
    if (!rewrite) break;
    uint64_t freed_bytes = 0;
    status = Execute(*rewrite, freed_bytes);
  }
  Wake();
  return status;
}

void RocksRewriter::ReclaimInBackground(uint64_t down_to_bytes) {
  {
    const std::lock_guard lock(mutex_);
    requested_ = Target{down_to_bytes, written_bytes_};
  }
  Wake();
}

void RocksRewriter::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wakeup_.notify_one();
}

void RocksRewriter::Run() {
  // After a failure of the database, the next write reports why.
  while (running_ && !files_->retired() && !files_->failed()) {
    const std::optional<Time> next = Advance();
    std::unique_lock lock(mutex_);
    const auto woken = [&] { return std::exchange(woken_, false); };
    if (next) {
      wakeup_.wait_until(lock, *next, woken);
    } else {
      wakeup_.wait(lock, woken);
    }
  }
}

// Does at most one rewrite. Returns when to look again, if that is before the next Wake.
std::optional<RocksRewriter::Time> RocksRewriter::Advance() {
  std::optional<Target> requested;
  {
    const std::lock_guard lock(mutex_);
    requested.swap(requested_);
  }
  if (requested) {
    target_ = *requested;
    if (!FlushAndScope(scope_.emplace()).ok()) scope_.reset();
  }
  if (stored_bytes_ <= target_.bytes + (written_bytes_ - target_.written_bytes)) scope_.reset();

  const std::lock_guard rewriting(rewriting_);
  const Time start = Time::clock::now();
  const std::shared_ptr<const Levels> now = levels();
  const uint64_t oldest_view = OldestView();
  const RewritePlanner planner(*now, buffer_bytes_, table_bytes_, oldest_view);
  std::optional<Rewrite> rewrite = planner.Required(scope_);
  const bool required = rewrite.has_value();
  if (!required && Resting()) return start + kQuiet;
  if (!rewrite && scope_) rewrite = planner.Reclaiming(*scope_);
  if (!rewrite) rewrite = planner.Upkeep();
  if (!rewrite) {
    if (oldest_view != RewritePlanner::kNoView) return start + kRetryAfter;
    scope_.reset();
    return std::nullopt;
  }

  const uint64_t written = written_bytes_;
  uint64_t freed_bytes = 0;
  const rocksdb::Status status = Execute(*rewrite, freed_bytes);
  const Time end = Time::clock::now();
  if (!status.ok()) {
    if (running_ && !files_->retired() && !status.IsNoSpace()) {
      LogWarning("cannot rewrite the state's tables cause={}", status.ToString());
    }
    return end + kRetryAfter;
  }
  if (!required && written_bytes_ != written) {
    // Space is freed a little faster than it is written, however much time that takes.
    const uint64_t earned = std::max(freed_bytes / 5 * 4, BytesOf(rewrite->inputs) / 8);
    rest_ = Rest{end + kRestPerWork * (end - start), written + earned, end, written_bytes_};
  }
  return end;
}

bool RocksRewriter::Resting() {
  if (!rest_) return false;
  const Time now = Time::clock::now();
  const uint64_t written = written_bytes_;
  bool quiet = false;
  if (now >= rest_->checked + kQuiet) {
    rest_->checked = now;
    quiet = std::exchange(rest_->checked_written_bytes, written) == written;
  }
  if (quiet || now >= rest_->until || written >= rest_->until_written_bytes) rest_.reset();
  return rest_.has_value();
}

}  // namespace quorate::engine
