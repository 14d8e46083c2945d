// Decides which of RocksDB's table files to rewrite next. It does no I/O.
//
// Nearly all records are history, which arrives in key order and is never overwritten. So a record
// is flushed to level 0 as it is, is compressed once on its way to the last level, and stays there.
// Deletions wait in the level above that, in a table for each table that they apply to. That shows
// how much of each table is dead, also after a restart. A table is rewritten when that pays.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace quorate::engine {

inline constexpr int kLastLevel = 6;
// The other levels above the last are used only while this one is too full to merge into.
inline constexpr int kWaitingLevel = kLastLevel - 1;

struct TableInfo {
  std::string name;
  // Later tables have higher numbers.
  uint64_t number = 0;
  std::string first_key;
  std::string last_key;
  // Both without compression. `bytes` is of keys and values.
  uint64_t bytes = 0;
  uint64_t value_bytes = 0;
  // Deletions count as records.
  uint64_t records = 0;
  uint64_t deletions = 0;
  // RocksDB's sequence numbers of its oldest and its newest record.
  uint64_t oldest_write = 0;
  uint64_t newest_write = 0;
  bool compressed = false;
  // What it takes or would take with compression. Zero if that is unknown.
  uint64_t compressed_bytes = 0;
};

// The tables of each level. Below level 0 they are in key order.
using Levels = std::array<std::vector<TableInfo>, kLastLevel + 1>;

struct Rewrite {
  std::vector<TableInfo> inputs;
  int output_level = 0;
  bool compress = false;
  // A new table begins at each of these keys, which ascend.
  std::vector<std::string> cuts;
};

// What an explicit request to reclaim space covers. Later writes do not add to it.
struct ReclaimScope {
  // The last write, and the last table, at the time of the request.
  uint64_t last_write = 0;
  uint64_t last_table = 0;
  // Also the tables in which nothing is known to be dead.
  bool all_tables = false;
};

uint64_t BytesOf(const std::vector<TableInfo>& tables);

// Ask it for Required first, and for the others only if there is none.
class RewritePlanner {
 public:
  static constexpr uint64_t kNoView = std::numeric_limits<uint64_t>::max();

  // A rewrite frees nothing that was deleted after `oldest_view`, so such rewrites wait. `levels`
  // must outlive this object.
  RewritePlanner(const Levels& levels, uint64_t buffer_bytes, uint64_t table_bytes,
                 uint64_t oldest_view = kNoView)
      : levels_(levels),
        buffer_bytes_(buffer_bytes),
        piece_bytes_(4 * table_bytes),
        oldest_view_(oldest_view) {}

  // Moves new records down. Writes must wait if this falls behind.
  std::optional<Rewrite> Required(const std::optional<ReclaimScope>& scope) const;
  // The part of `scope` that has the largest share of dead records.
  std::optional<Rewrite> Reclaiming(const ReclaimScope& scope) const;
  // What pays without a request: tables that are mostly dead, not yet compressed, or too small.
  std::optional<Rewrite> Upkeep() const;

 private:
  struct Piece;

  Piece PieceOf(const TableInfo& first, const TableInfo& last) const;
  template <typename Wanted>
  std::optional<Rewrite> Deadest(Wanted wanted) const;
  Rewrite MergeLevel0() const;
  std::optional<Rewrite> MoveToWaitingLevel() const;
  std::optional<Rewrite> MoveValuesToLastLevel() const;
  std::optional<Rewrite> JoinSmallTables() const;
  Rewrite Into(int level, std::vector<TableInfo> inputs) const;

  const Levels& levels_;
  const uint64_t buffer_bytes_;
  const uint64_t piece_bytes_;
  const uint64_t oldest_view_;
};

}  // namespace quorate::engine
