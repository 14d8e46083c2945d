#include "member/engine/rewrite_plan.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace quorate::engine {
namespace {

using TableSpan = std::span<const TableInfo>;

// The store's history sorts before this key (store/tables.h). Each flush overwrites records after
// it, so a table with keys from both sides would be rewritten again and again.
constexpr std::string_view kEndOfHistory = "i";

constexpr size_t kLevel0TablesToMerge = 4;
// From here on, writes are about to wait.
constexpr size_t kUrgentLevel0Tables = 8;
// How much a merge of level 0 may rewrite besides that level, in write buffers.
constexpr uint64_t kOverlapIntoLastLevel = 1;
constexpr uint64_t kOverlapIntoOtherLevels = 3;
constexpr double kMostlyDead = 2.0 / 3;
// The share of its size that data must shrink below. Trying costs as much if it saves nothing.
constexpr double kWorthCompressing = 0.8;
constexpr double kWorthRewriting = 0.7;
constexpr size_t kSmallTablesToJoin = 4;

uint64_t Sum(TableSpan tables, uint64_t TableInfo::* field) {
  uint64_t sum = 0;
  for (const TableInfo& table : tables) sum += table.*field;
  return sum;
}

void Append(std::vector<TableInfo>& tables, TableSpan more) {
  tables.insert(tables.end(), more.begin(), more.end());
}

struct KeySpan {
  void Cover(TableSpan tables) {
    for (const TableInfo& table : tables) {
      first = std::min<std::string_view>(first, table.first_key);
      last = std::max<std::string_view>(last, table.last_key);
    }
  }

  TableSpan In(TableSpan level) const {
    return {std::ranges::lower_bound(level, first, std::less(), &TableInfo::last_key),
            std::ranges::upper_bound(level, last, std::less(), &TableInfo::first_key)};
  }

  std::string_view first;
  std::string_view last;
};

bool ShrinksBelow(double share, TableSpan tables) {
  return Sum(tables, &TableInfo::compressed_bytes) < share * Sum(tables, &TableInfo::bytes);
}

}  // namespace

// Adjacent tables of the last level, and the tables that wait above them.
struct RewritePlanner::Piece {
  uint64_t Bytes() const { return Sum(upper, &TableInfo::bytes) + Sum(lower, &TableInfo::bytes); }

  // A deletion in the last level lies next to its record, which a view had kept alive.
  double DeadShare() const {
    const uint64_t dead = Sum(upper, &TableInfo::deletions) + 2 * Sum(lower, &TableInfo::deletions);
    return static_cast<double>(dead) / std::max<double>(Sum(lower, &TableInfo::records), 1);
  }

  bool DeletesAfter(uint64_t write) const {
    const auto does = [&](const TableInfo& table) {
      return table.deletions > 0 && table.newest_write > write;
    };
    return std::ranges::any_of(upper, does) || std::ranges::any_of(lower, does);
  }

  std::vector<TableInfo> Tables() const {
    std::vector<TableInfo> tables(upper.begin(), upper.end());
    Append(tables, lower);
    return tables;
  }

  TableSpan upper;
  TableSpan lower;
};

uint64_t BytesOf(const std::vector<TableInfo>& tables) { return Sum(tables, &TableInfo::bytes); }

std::optional<Rewrite> RewritePlanner::Required(const std::optional<ReclaimScope>& scope) const {
  const std::vector<TableInfo>& flushed = levels_[0];
  if (flushed.size() >= kUrgentLevel0Tables) return MergeLevel0();
  if (auto rewrite = MoveToWaitingLevel()) return rewrite;
  if (auto rewrite = MoveValuesToLastLevel()) return rewrite;
  const auto in_scope = [&](const TableInfo& table) {
    return scope && table.oldest_write <= scope->last_write;
  };
  if (flushed.size() >= kLevel0TablesToMerge || BytesOf(flushed) >= buffer_bytes_ / 4 * 3 ||
      std::ranges::any_of(flushed, in_scope)) {
    return MergeLevel0();
  }
  return std::nullopt;
}

template <typename Wanted>
std::optional<Rewrite> RewritePlanner::Deadest(Wanted wanted) const {
  const std::vector<TableInfo>& tables = levels_[kLastLevel];
  // Negative for the tables that are left alone.
  std::vector<double> shares;
  for (const TableInfo& table : tables) {
    const Piece piece = PieceOf(table, table);
    const bool due = wanted(table, piece) && !piece.DeletesAfter(oldest_view_);
    shares.push_back(due ? piece.DeadShare() : -1);
  }
  const auto best = std::ranges::max_element(shares);
  if (best == shares.end() || *best < 0) return std::nullopt;

  // With similar neighbours, so that what survives makes one table of a useful size.
  size_t first = best - shares.begin();
  size_t last = first;
  const auto may_take = [&](size_t added, size_t from, size_t to) {
    return shares[added] >= *best / 2 && PieceOf(tables[from], tables[to]).Bytes() <= piece_bytes_;
  };
  while (first > 0 && may_take(first - 1, first - 1, last)) --first;
  while (last + 1 < tables.size() && may_take(last + 1, first, last + 1)) ++last;
  return Into(kLastLevel, PieceOf(tables[first], tables[last]).Tables());
}

std::optional<Rewrite> RewritePlanner::Reclaiming(const ReclaimScope& scope) const {
  return Deadest([&](const TableInfo& table, const Piece& piece) {
    const auto in_scope = [&](const TableInfo& upper) {
      return upper.oldest_write <= scope.last_write;
    };
    return std::ranges::any_of(piece.upper, in_scope) ||
           (table.number <= scope.last_table && (scope.all_tables || table.deletions > 0));
  });
}

std::optional<Rewrite> RewritePlanner::Upkeep() const {
  const auto mostly_dead = [](const TableInfo&, const Piece& piece) {
    return piece.DeadShare() >= kMostlyDead;
  };
  const auto uncompressed = [](const TableInfo& table, const Piece&) {
    return !table.compressed && ShrinksBelow(kWorthRewriting, {&table, 1});
  };
  if (auto rewrite = Deadest(mostly_dead)) return rewrite;
  if (auto rewrite = Deadest(uncompressed)) {
    // Whatever else is in the piece, or the same table would be chosen again.
    rewrite->compress = true;
    return rewrite;
  }
  return JoinSmallTables();
}

RewritePlanner::Piece RewritePlanner::PieceOf(const TableInfo& first, const TableInfo& last) const {
  KeySpan keys{first.first_key, last.last_key};
  keys.Cover(keys.In(levels_[kLastLevel]));
  const TableSpan upper = keys.In(levels_[kWaitingLevel]);
  keys.Cover(upper);
  return {upper, keys.In(levels_[kLastLevel])};
}

// Goes as deep as it can without rewriting much else. Without deletions of old history, that is the
// last level.
Rewrite RewritePlanner::MergeLevel0() const {
  std::vector<TableInfo> inputs = levels_[0];
  KeySpan keys{levels_[0].front().first_key, levels_[0].front().last_key};
  keys.Cover(levels_[0]);
  uint64_t overlap = 0;
  for (int level = 1; level <= kLastLevel; ++level) {
    const TableSpan tables = keys.In(levels_[level]);
    overlap += Sum(tables, &TableInfo::bytes);
    const uint64_t buffers = level == kLastLevel ? kOverlapIntoLastLevel : kOverlapIntoOtherLevels;
    if (level > 1 && overlap > buffers * buffer_bytes_) return Into(level - 1, std::move(inputs));
    keys.Cover(tables);
    Append(inputs, tables);
  }
  return Into(kLastLevel, std::move(inputs));
}

std::optional<Rewrite> RewritePlanner::MoveToWaitingLevel() const {
  for (int level = kWaitingLevel - 1; level > 0; --level) {
    const TableSpan tables = levels_[level];
    if (tables.empty()) continue;
    const auto keys = [&](size_t count) {
      return KeySpan{tables.front().first_key, tables[count - 1].last_key};
    };
    // The levels in between are empty.
    const auto below = [&](size_t count) { return keys(count).In(levels_[kWaitingLevel]); };
    const auto fits = [&](size_t count) {
      return Sum(tables.first(count), &TableInfo::bytes) + Sum(below(count), &TableInfo::bytes) <=
             piece_bytes_;
    };
    size_t count = 1;
    while (count < tables.size() && fits(count + 1)) ++count;
    std::vector<TableInfo> inputs;
    Append(inputs, tables.first(count));
    Append(inputs, below(count));
    return Into(kWaitingLevel, std::move(inputs));
  }
  return std::nullopt;
}

// New history overlaps nothing, and so moves at once. Values that overwrite others wait until there
// are enough of them.
std::optional<Rewrite> RewritePlanner::MoveValuesToLastLevel() const {
  for (const TableInfo& table : levels_[kWaitingLevel]) {
    const Piece piece = PieceOf(table, table);
    if (4 * Sum(piece.upper, &TableInfo::value_bytes) >= Sum(piece.lower, &TableInfo::bytes)) {
      return Into(kLastLevel, piece.Tables());
    }
  }
  return std::nullopt;
}

// Each table costs memory and file descriptors.
std::optional<Rewrite> RewritePlanner::JoinSmallTables() const {
  const std::vector<TableInfo>& tables = levels_[kLastLevel];
  const auto small = [&](const TableInfo& table) { return table.bytes < buffer_bytes_ / 2; };
  for (auto first = tables.begin(); first != tables.end();) {
    auto end = first;
    for (uint64_t bytes = 0; end != tables.end() && small(*end) && bytes < 2 * buffer_bytes_;) {
      bytes += end++->bytes;
    }
    if (static_cast<size_t>(end - first) >= kSmallTablesToJoin) {
      return Into(kLastLevel, PieceOf(*first, end[-1]).Tables());
    }
    first = std::max(end, first + 1);
  }
  return std::nullopt;
}

Rewrite RewritePlanner::Into(int level, std::vector<TableInfo> inputs) const {
  const bool compress = level == kLastLevel && ShrinksBelow(kWorthCompressing, inputs);
  Rewrite rewrite{std::move(inputs), level, compress, {std::string(kEndOfHistory)}};
  if (level < kLastLevel) {
    for (const TableInfo& table : levels_[kLastLevel]) {
      rewrite.cuts.push_back(table.last_key + '\0');
    }
    std::ranges::sort(rewrite.cuts);
  }
  return rewrite;
}

}  // namespace quorate::engine
