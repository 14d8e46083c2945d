#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "member/replica/token_signer.h"
#include "member/store/format.h"

namespace quorate::replica {

// How much history the leader keeps. With neither set, it keeps all until a client compacts.
struct AutoCompaction {
  Duration keep_time{};
  int64_t keep_revisions = 0;
};

struct Options {
  std::string data_dir;
  // Empty if the log is in the data directory.
  std::string wal_dir;
  std::string name;
  std::vector<std::string> client_urls;

  Duration heartbeat_interval = std::chrono::milliseconds(100);
  Duration election_timeout = std::chrono::seconds(1);
  Duration token_ttl = std::chrono::minutes(5);
  int bcrypt_cost = 10;
  int max_learners = 1;
  int max_txn_ops = 128;
  uint64_t max_request_bytes = 1536 << 10;
  // Limits that are derived from the memory limit. The code that uses each also has a fixed limit.
  uint64_t max_response_bytes = UINT64_MAX;
  size_t max_open_calls = SIZE_MAX;
  size_t max_watchers = SIZE_MAX;

  // Null for replicated tokens.
  std::shared_ptr<TokenSigner> token_signer;
  // A write that would take the store past this size raises NOSPACE. Negative: no quota.
  int64_t quota_bytes = int64_t{2} << 30;
  AutoCompaction auto_compaction;
  // How often members compare digests. Zero: never.
  Duration hash_check_interval = std::chrono::minutes(1);
  Duration watch_progress_interval = std::chrono::minutes(10);
  // A lease that goes this long without a renewal has its remaining time logged.
  Duration lease_checkpoint_interval = std::chrono::minutes(1);
  // At the start, drop every other member and keep the data.
  bool force_new_cluster = false;
  // At the start, fence this member.
  bool retired = false;
  // The newest format that the member reads. Only tests that simulate another version change it.
  uint32_t format = store::kFormat;

  // The log in memory is trimmed each time this many entries have been applied. Half as many stay.
  uint64_t snapshot_count = 10000;
  uint64_t log_segment_bytes = 16 << 20;
  uint64_t snapshot_chunk_bytes = 1 << 20;
  // If the disk has less room than this for followers that are catching up, the log in memory
  // waits for them up to this size. Past it they get a snapshot.
  uint64_t max_held_log_bytes = 256 << 20;
  // The bytes of applied entries that stay in memory, however few entries that is.
  uint64_t log_tail_bytes = 8 << 20;
  // The most bytes of this member's writes that may wait for their result.
  uint64_t max_pending_bytes = 64 << 20;
  // The most that the engine rewrites at once. The reserve holds up to this much for rewrites.
  uint64_t rewrite_bytes = 512 << 20;

  // A start reads this much history so quickly that it needs no image of the key index.
  uint64_t image_min_bytes = 32 << 20;
  int image_page_changes = 4096;
  Duration min_stall_timeout = std::chrono::seconds(3);

  // Whether a member that returns after its entries have left memory always gets a snapshot.
  bool prefers_snapshots() const { return snapshot_count < 1000; }
  Duration tick_interval() const { return heartbeat_interval / 4; }
  // A write to the disk that takes this long stalls the member.
  Duration stall_timeout() const { return std::max(min_stall_timeout, 2 * election_timeout); }
  Duration request_timeout() const { return std::chrono::seconds(5) + 2 * election_timeout; }
  // After this much silence, the sender or the receiver abandons a snapshot transfer.
  Duration snapshot_timeout() const { return 3 * election_timeout; }
};

}  // namespace quorate::replica
