#include "member/common/reports/usage.h"

#include <fmt/format.h>

#include "member/common/base/escape.h"
#include "member/common/reports/json.h"
#include "member/common/reports/table.h"

namespace quorate::reports {
namespace {

using admin::v1::UsageResponse;
using Usage = UsageResponse::Row;
using Usages = google::protobuf::RepeatedPtrField<Usage>;

// A Kubernetes Event holds 1 KiB, and an escape takes up to four bytes for each one.
constexpr size_t kMaxBytesInSentence = 128;

uint64_t BytesOf(const Usage& usage) { return usage.live_bytes() + usage.history_bytes(); }

Row PrefixRow(const Usage& usage, std::string name) {
  return {std::to_string(usage.keys()), std::to_string(usage.leased_keys()),
          FormatBytes(usage.live_bytes()), FormatBytes(usage.history_bytes()), std::move(name)};
}

// `left` has the largest first, and a prefix is larger than each longer one. So of those that start
// with `parent`, the first is always a child.
void AddChildren(const std::string& parent, size_t depth, std::vector<const Usage*>& left,
                 std::vector<Row>& rows) {
  for (const Usage*& slot : left) {
    if (slot == nullptr || !slot->name().starts_with(parent)) continue;
    const Usage& child = *std::exchange(slot, nullptr);
    rows.push_back(PrefixRow(child, std::string(2 * depth, ' ') + EscapedIfOdd(child.name())));
    AddChildren(child.name(), depth + 1, left, rows);
  }
}

std::string PrefixTree(const UsageResponse& usage) {
  const std::string& root = usage.total().name();
  std::vector<Row> rows = {{"KEYS", "LEASED", "LIVE", "HISTORY", "PREFIX"},
                           PrefixRow(usage.total(), root.empty() ? "(all)" : EscapedIfOdd(root))};
  std::vector<const Usage*> left;
  for (const Usage& prefix : usage.prefixes()) left.push_back(&prefix);
  AddChildren(root, 1, left, rows);
  return Table(rows);
}

std::string KeyTable(std::string_view title, const Usages& keys) {
  if (keys.empty()) return "";
  std::vector<Row> rows = {{"LIVE", "HISTORY", "CHANGES", "KEY"}};
  for (const Usage& key : keys) {
    rows.push_back({FormatBytes(key.live_bytes()), FormatBytes(key.history_bytes()),
                    std::to_string(key.changes()), EscapedIfOdd(key.name())});
  }
  return fmt::format("\n{}\n{}", title, Table(rows));
}

// As etcdctl writes it.
std::string LeaseId(const UsageResponse::Lease& lease) {
  return fmt::format("{:016x}", lease.id());
}

std::string LeaseTable(const UsageResponse& usage) {
  if (usage.leases() == 0) return "";
  std::vector<Row> rows;
  if (!usage.largest_leases().empty()) rows.push_back({"KEYS", "TTL", "LEASE"});
  for (const UsageResponse::Lease& lease : usage.largest_leases()) {
    rows.push_back({std::to_string(lease.keys()), fmt::format("{}s", lease.ttl()), LeaseId(lease)});
  }
  return fmt::format("\nLeases in the whole store: {}, of which {} have no keys\n{}",
                     usage.leases(), usage.leases_without_keys(), Table(rows));
}

Json UsageJson(const Usage& usage) {
  Json json;
  SetBytes(json, "name", usage.name());
  json.update({{"keys", usage.keys()},
               {"leasedKeys", usage.leased_keys()},
               {"liveBytes", usage.live_bytes()},
               {"historyBytes", usage.history_bytes()},
               {"changes", usage.changes()}});
  return json;
}

Json UsageJson(const Usages& usages) {
  Json list = Json::array();
  for (const Usage& usage : usages) list.push_back(UsageJson(usage));
  return list;
}

}  // namespace

std::string UsageAsText(const UsageResponse& usage) {
  std::string text =
      fmt::format("{} in use, {}. The revision is {}, and history begins at {}.\n",
                  FormatBytes(usage.used_bytes()),
                  usage.quota_bytes() < 0 ? "with no quota"
                                          : "of a quota of " + FormatBytes(usage.quota_bytes()),
                  usage.revision(), std::max<int64_t>(usage.compact_revision(), 1));
  if (usage.unshipped_bytes() > 0) {
    text += fmt::format("{} of that is compacted, and waits for the backup.\n",
                        FormatBytes(usage.unshipped_bytes()));
  }
  return text + "\n" + PrefixTree(usage) + KeyTable("The largest keys", usage.largest_keys()) +
         KeyTable("The most rewritten keys", usage.most_changed_keys()) + LeaseTable(usage);
}

std::string UsageAsJson(const UsageResponse& usage) {
  Json leases = Json::array();
  for (const UsageResponse::Lease& lease : usage.largest_leases()) {
    leases.push_back({{"id", LeaseId(lease)}, {"ttlSeconds", lease.ttl()}, {"keys", lease.keys()}});
  }
  return JsonText({{"revision", usage.revision()},
                   {"compactRevision", usage.compact_revision()},
                   {"usedBytes", usage.used_bytes()},
                   {"quotaBytes", usage.quota_bytes() < 0 ? Json() : Json(usage.quota_bytes())},
                   {"unshippedBytes", usage.unshipped_bytes()},
                   {"total", UsageJson(usage.total())},
                   {"prefixes", UsageJson(usage.prefixes())},
                   {"largestKeys", UsageJson(usage.largest_keys())},
                   {"mostRewrittenKeys", UsageJson(usage.most_changed_keys())},
                   {"leases", usage.leases()},
                   {"leasesWithoutKeys", usage.leases_without_keys()},
                   {"largestLeases", leases}});
}

std::string LargestPrefixText(const UsageResponse& usage) {
  if (usage.prefixes().empty()) return "";
  const Usage* largest = &usage.prefixes(0);
  for (const Usage& prefix : usage.prefixes()) {
    if (2 * BytesOf(prefix) > BytesOf(usage.total())) largest = &prefix;
  }
  return fmt::format("The largest prefix is {}, with {} in keys and {} of history, of {} in all.",
                     Escaped(CutUtf8(largest->name(), kMaxBytesInSentence)),
                     FormatBytes(largest->live_bytes()), FormatBytes(largest->history_bytes()),
                     FormatBytes(usage.used_bytes()));
}

}  // namespace quorate::reports
