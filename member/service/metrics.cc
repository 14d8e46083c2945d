#include "member/service/metrics.h"

#include <cmath>
#include <filesystem>

#include "member/common/base/version.h"
#include "member/replica/replica.h"

namespace quorate::service {
namespace {

prometheus::ClientMetric::Histogram Cumulative(const replica::DurationHistogram& durations) {
  prometheus::ClientMetric::Histogram histogram{.sample_sum = Seconds(durations.sum)};
  Duration bound = replica::DurationHistogram::kFirstBound;
  for (const uint64_t count : durations.counts) {
    histogram.sample_count += count;
    histogram.bucket.push_back({histogram.sample_count, Seconds(bound)});
    bound *= 2;
  }
  histogram.bucket.back().upper_bound = INFINITY;
  return histogram;
}

void ReportConsensus(const replica::Replica& replica, metrics::Page& page) {
  const replica::Stats& stats = replica.stats();
  page.Counter("etcd_server_leader_changes_seen_total", "Leader changes that this member has seen.",
               stats.leader_changes);
  page.Gauge("etcd_server_proposals_committed_total", "The last log index that is committed.",
             Raw(replica.core().log().committed()));
  page.Gauge("etcd_server_proposals_applied_total", "The last log index that is applied.",
             replica.store().applied().index());
  page.Gauge("etcd_server_proposals_pending", "Proposals that are waiting to be applied.",
             stats.proposals_pending);
  page.Counter("etcd_server_proposals_failed_total", "Proposals that failed or timed out.",
               stats.proposals_failed);
  page.Counter("etcd_server_slow_apply_total", "Batches that took over 100 ms to apply.",
               stats.slow_applies);
  page.Counter("etcd_server_slow_read_indexes_total", "ReadIndex requests that were sent again.",
               stats.slow_reads);
  page.Counter("etcd_server_read_indexes_failed_total", "Reads that no quorum confirmed.",
               stats.reads_failed);
  page.Counter("etcd_server_heartbeat_send_failures_total",
               "Times that the leader was delayed for over two heartbeat intervals.",
               stats.late_heartbeats);
  page.Counter("quorate_peer_log_losses_total",
               "Times that a peer lacked entries which it had acknowledged.", stats.peer_losses);
}

void ReportStorage(const replica::Replica& replica, metrics::Page& page) {
  const replica::Stats& stats = replica.stats();
  const store::History& history = replica.store().history();
  page.Gauge("etcd_server_quota_backend_bytes", "The quota. Negative if there is none.",
             replica.QuotaBytes());
  page.Gauge("etcd_mvcc_db_total_size_in_bytes",
             "The size of the database on disk and in write buffers.", replica.SizeBytes());
  page.Gauge("etcd_mvcc_db_total_size_in_use_in_bytes", "The data that counts against the quota.",
             replica.store().bytes());
  page.Counter("quorate_scrub_read_bytes_total", "Bytes that the scrub has read.",
               stats.scrub_bytes);
  page.Counter("quorate_scrub_passes_total", "Scrub passes that found no damage.",
               stats.scrub_passes);
  page.Counter("quorate_scrub_errors_total",
               "Scrub passes that failed for a reason other than damage.", stats.scrub_errors);
  page.Counter("etcd_mvcc_put_total", "Keys that were put.", stats.puts);
  page.Counter("etcd_mvcc_delete_total", "Keys that were deleted.", stats.deletes);
  page.Counter("etcd_mvcc_range_total", "Range requests that this member received.", stats.ranges);
  page.Counter("etcd_mvcc_txn_total", "Transactions that this member received.", stats.txns);
  page.Gauge("etcd_debugging_mvcc_current_revision", "The store's revision.", history.revision());
  page.Gauge("etcd_debugging_mvcc_compact_revision", "The revision of the last compaction.",
             history.compacted());
  page.Gauge("etcd_disk_defrag_inflight", "Whether disk space is being reclaimed.",
             stats.reclaiming);
  page.Gauge("quorate_disk_write_pending_seconds", "The age of the oldest disk write in progress.",
             Seconds(replica.health().write_age()));
  page.Gauge("quorate_disk_stalled", "Whether a write to the disk hangs.",
             replica.health().stalled());
  page.Gauge("quorate_log_in_doubt", "Whether the log may lack entries that it acknowledged.",
             replica.core().log().doubt().has_value());
  page.Histogram("etcd_disk_wal_fsync_duration_seconds",
                 "The time to write to the log and sync it.", Cumulative(stats.log_syncs));
  page.Histogram("etcd_disk_backend_commit_duration_seconds",
                 "The time to commit a batch to the state.", Cumulative(stats.state_commits));
}

void ReportAlarmsAndVolume(const replica::Replica& replica, metrics::Page& page) {
  for (const auto type : {etcdserverpb::NOSPACE, etcdserverpb::CORRUPT}) {
    page.Gauge("quorate_alarm", "Whether the cluster has raised the alarm.",
               replica.store().alarms().Has(type), {{"type", etcdserverpb::AlarmType_Name(type)}});
  }
  std::error_code error;
  const std::filesystem::space_info space =
      std::filesystem::space(replica.options().data_dir, error);
  if (error) return;
  page.Gauge("quorate_volume_size_bytes", "The size of the data directory's file system.",
             space.capacity);
  page.Gauge("quorate_volume_available_bytes",
             "The free space in the data directory's file system.", space.available);
}

}  // namespace

void ReportMember(const host::Host& host, metrics::Page& page) {
  const std::string_view cluster_version =
      kEtcdClusterVersion.substr(0, kEtcdClusterVersion.rfind('.'));
  page.Gauge("quorate_version", "Quorate's own version.", 1, {{"version", std::string(Version())}});
  page.Gauge("etcd_server_version", "The version that clients are told.", 1,
             {{"server_version", std::string(kEtcdServerVersion)}});
  page.Gauge("etcd_cluster_version", "The cluster version that clients are told.", 1,
             {{"cluster_version", std::string(cluster_version)}});
  if (host.member_id() != MemberId{}) {
    page.Gauge("etcd_server_id", "This member's id.", 1,
               {{"server_id", fmt::format("{:x}", Raw(host.member_id()))}});
  }
  const bool has_leader = host.leader() != MemberId{};
  page.Gauge("etcd_server_has_leader", "Whether this member knows of a leader.", has_leader);
  page.Gauge("etcd_server_is_leader", "Whether this member is the leader.",
             has_leader && host.leader() == host.member_id());
  page.Gauge("etcd_server_is_learner", "Whether this member is a learner.", host.is_learner());
  if (const absl::StatusOr<replica::Replica*> replica = host.replica(); replica.ok()) {
    ReportConsensus(**replica, page);
    ReportStorage(**replica, page);
    ReportAlarmsAndVolume(**replica, page);
  }
}

}  // namespace quorate::service
