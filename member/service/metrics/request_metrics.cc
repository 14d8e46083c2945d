#include "member/service/metrics/request_metrics.h"

#include <absl/strings/ascii.h>

#include "member/common/metrics/cumulative.h"
#include "member/replica/replica.h"

namespace quorate::service {
namespace {

using metrics::Cumulative;

// etcd's name for the action. One that etcd lacks is named in the same style.
std::string ActionLabel(api::Command::ActionCase action) {
  if (action == api::Command::kCompact) return "Compaction";
  if (action == api::Command::kLeaseDecisions) return "LeaseCheckpoint";
  if (action == api::Command::kIssueToken) return "Authenticate";
  const auto* field = api::Command::descriptor()->FindFieldByNumber(action);
  if (field == nullptr) return "unknown";
  std::string name = field->camelcase_name();
  name[0] = absl::ascii_toupper(name[0]);
  return name.starts_with("User") || name.starts_with("Role") ? "Auth" + name : name;
}

const char* SuccessLabel(bool succeeded) { return succeeded ? "true" : "false"; }

void ReportKeys(const replica::Replica& replica, metrics::Page& page) {
  const store::History& history = replica.store().history();
  const store::KeyActivity& keys = replica.stats().keys;
  page.Gauge("etcd_debugging_mvcc_keys_total", "The keys that exist.",
             history.index().Count(store::KeyRange::From(""), history.revision()));
  page.Gauge("etcd_debugging_mvcc_current_revision", "The store's revision.", history.revision());
  page.Gauge("etcd_debugging_auth_revision", "The revision of users and roles.",
             replica.store().auth().revision());
  page.Counter("etcd_mvcc_put_total", "Keys that were put.", keys.puts);
  page.Gauge("etcd_debugging_mvcc_total_put_size_in_bytes",
             "The size of the keys and values that were put.", keys.put_bytes);
  page.Counter("etcd_mvcc_delete_total", "Delete operations.", keys.deletes);
  for (const char* name : {"etcd_mvcc_range_total", "etcd_debugging_mvcc_range_total"}) {
    page.Counter(name, "Ranges, compares, and reads of previous values.", keys.ranges);
  }
  page.Counter("etcd_mvcc_txn_total", "Transactions of two or more operations.", keys.txns);
  page.Counter("etcd_debugging_mvcc_events_total", "Events that were sent to watchers.",
               replica.stats().watch_events);
}

void ReportCompactions(const replica::Replica& replica, metrics::Page& page) {
  const replica::CompactionStats& compactions = replica.stats().compactions;
  page.Gauge("etcd_debugging_mvcc_compact_revision", "The revision of the last compaction.",
             replica.store().history().compacted());
  page.Counter("etcd_debugging_mvcc_db_compaction_keys_total", "Records that compactions removed.",
               replica.stats().keys.compacted);
  page.Gauge("etcd_debugging_mvcc_db_compaction_last",
             "When the last compaction ended, since 1970. It is 0 after a start.",
             Seconds(compactions.ended.time_since_epoch()));
  page.Histogram("etcd_debugging_mvcc_db_compaction_total_duration_milliseconds",
                 "The time for a whole compaction.", Cumulative(compactions.total_ms));
  page.Histogram("etcd_debugging_mvcc_db_compaction_pause_duration_milliseconds",
                 "The time for one step of a compaction.", Cumulative(compactions.pause_ms));
  page.Histogram("etcd_debugging_mvcc_index_compaction_pause_duration_milliseconds",
                 "The time for one step that prunes the index.",
                 Cumulative(compactions.index_pause_ms));
}

void ReportLeases(const replica::Stats& stats, metrics::Page& page) {
  const auto ttls = Cumulative(stats.lease_ttls);
  page.Counter("etcd_debugging_lease_granted_total", "Leases that were granted.",
               ttls.sample_count);
  page.Histogram("etcd_debugging_lease_ttl_total", "The TTLs of granted leases, in seconds.", ttls);
  page.Counter("etcd_debugging_lease_revoked_total", "Leases that were revoked or expired.",
               stats.leases_revoked);
  page.Counter("etcd_debugging_lease_renewed_total", "Renewals by this member as the leader.",
               stats.leases_renewed);
  page.Counter("etcd_debugging_server_lease_expired_total",
               "Leases that expired while this member was the leader.", stats.leases_expired);
}

void ReportDurations(const replica::Stats& stats, metrics::Page& page) {
  for (const auto& [operation, seconds] : stats.applies.all()) {
    page.Histogram("etcd_server_apply_duration_seconds", "The time to apply one command.",
                   Cumulative(seconds),
                   {{"op", ActionLabel(operation.action)},
                    {"success", SuccessLabel(operation.succeeded)},
                    {"version", "v3"}});
  }
  const auto report_request = [&page](std::string type, bool succeeded, const Histogram& seconds) {
    page.Histogram("etcd_server_request_duration_seconds", "The time from a request to its result.",
                   Cumulative(seconds),
                   {{"success", SuccessLabel(succeeded)}, {"type", std::move(type)}});
  };
  for (const auto& [operation, seconds] : stats.writes.all()) {
    report_request(ActionLabel(operation.action), operation.succeeded, seconds);
  }
  for (const auto& [succeeded, seconds] : stats.range_requests.all()) {
    report_request("Range", succeeded, seconds);
  }
  for (const auto& [succeeded, seconds] : stats.read_only_txns.all()) {
    report_request("ReadonlyTxn", succeeded, seconds);
  }
  for (const auto& [succeeded, seconds] : stats.range_lookups.all()) {
    page.Histogram("etcd_server_range_duration_seconds",
                   "The time for a Range, without the wait for a quorum.", Cumulative(seconds),
                   {{"success", SuccessLabel(succeeded)}});
  }
  page.Histogram("etcd_mvcc_hash_duration_seconds", "The time for a Hash.",
                 Cumulative(stats.hashes));
  page.Histogram("etcd_mvcc_hash_rev_duration_seconds", "The time for a HashKV.",
                 Cumulative(stats.revision_hashes));
}

}  // namespace

void ReportRequests(const replica::Replica& replica, metrics::Page& page) {
  ReportKeys(replica, page);
  ReportCompactions(replica, page);
  ReportLeases(replica.stats(), page);
  ReportDurations(replica.stats(), page);
}

}  // namespace quorate::service
