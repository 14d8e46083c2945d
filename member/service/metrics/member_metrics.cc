#include "member/service/metrics/member_metrics.h"

#include <filesystem>

#include "member/common/base/errors.h"
#include "member/common/base/version.h"
#include "member/common/metrics/cumulative.h"
#include "member/replica/replica.h"
#include "member/service/metrics/request_metrics.h"

namespace quorate::service {
namespace {

using metrics::Cumulative;

std::string IdLabel(uint64_t member) { return fmt::format("{:x}", member); }

// etcd's own text, where it has the same reason.
std::string ReasonLabel(api::Refusal::Reason reason) {
  switch (reason) {
    case api::Refusal::LEARNER_BEHIND:
      return errors::LearnerNotReady.text;
    case api::Refusal::NOT_A_LEARNER:
      return "membership: can only promote a learner member";
    case api::Refusal::UNKNOWN_MEMBER:
      return "membership: ID not found";
    default:
      return api::Refusal::Reason_Name(reason);
  }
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

void ReportMembership(const replica::Replica& replica, metrics::Page& page) {
  for (const api::Member& member : replica.store().configuration().members()) {
    page.Gauge("etcd_network_known_peers", "The members of the cluster.", 1,
               {{"Local", IdLabel(Raw(replica.id()))}, {"Remote", IdLabel(member.id())}});
  }
  page.Counter("etcd_server_learner_promote_successes",
               "Learners that this member has promoted as the leader.", replica.stats().promotions);
  for (const auto& [reason, count] : replica.stats().promotions_refused) {
    page.Counter("etcd_server_learner_promote_failures",
                 "Promotions that this member has refused as the leader.", count,
                 {{"Reason", ReasonLabel(reason)}});
  }
}

void ReportTransfers(const std::string& prefix, const char* label,
                     const std::map<MemberId, replica::TransferStats>& peers, metrics::Page& page) {
  for (const auto& [peer, transfers] : peers) {
    const metrics::Page::Labels labels = {{label, IdLabel(Raw(peer))}};
    page.Gauge(prefix + "_inflights_total", "Snapshot transfers in progress.", transfers.in_flight,
               labels);
    page.Counter(prefix + "_success", "Snapshots that were installed.", transfers.successes,
                 labels);
    page.Counter(prefix + "_failures", "Snapshot transfers that were abandoned.",
                 transfers.failures, labels);
    page.Histogram(prefix + "_total_duration_seconds",
                   "The time to transfer and install a snapshot.", Cumulative(transfers.seconds),
                   labels);
  }
}

void ReportSnapshots(const replica::Replica& replica, metrics::Page& page) {
  const replica::Stats& stats = replica.stats();
  ReportTransfers("etcd_network_snapshot_send", "To", stats.snapshots_to, page);
  ReportTransfers("etcd_network_snapshot_receive", "From", stats.snapshots_from, page);
  page.Gauge("etcd_server_snapshot_apply_in_progress_total",
             "Whether the leader's snapshot is being installed.", replica.store().frozen());
  page.Histogram("etcd_snap_db_save_total_duration_seconds",
                 "The time to receive the leader's snapshot and write it to disk.",
                 Cumulative(stats.snapshot_saves));
  page.Histogram("etcd_debugging_snap_save_total_duration_seconds",
                 "The time to flush the state, so that the log can be trimmed.",
                 Cumulative(stats.state_flushes));
  page.Histogram("etcd_disk_backend_snapshot_duration_seconds",
                 "The time to send a snapshot to a client.", Cumulative(stats.exports));
}

void ReportStorage(const replica::Replica& replica, metrics::Page& page) {
  const replica::Stats& stats = replica.stats();
  page.Gauge("etcd_server_quota_backend_bytes", "The quota. Negative if there is none.",
             replica.QuotaBytes());
  page.Gauge("etcd_mvcc_db_total_size_in_bytes",
             "The data without compression, and the garbage that is not yet freed.",
             replica.SizeBytes());
  page.Gauge("quorate_db_disk_bytes", "What the database's tables take on disk.",
             replica.engine().DiskBytes());
  page.Gauge("etcd_mvcc_db_total_size_in_use_in_bytes", "The data that counts against the quota.",
             replica.store().bytes());
  page.Gauge("quorate_index_image_revision",
             "A start reads no values up to this revision. Zero if it reads all.",
             replica.store().image().value_or(0));
  page.Counter("quorate_scrub_read_bytes_total", "Bytes that the scrub has read.",
               stats.scrub_bytes);
  page.Counter("quorate_scrub_passes_total", "Scrub passes that found no damage.",
               stats.scrub_passes);
  page.Counter("quorate_scrub_errors_total",
               "Scrub passes that failed for a reason other than damage.", stats.scrub_errors);
  page.Gauge("etcd_disk_defrag_inflight", "Whether disk space is being reclaimed.",
             stats.reclaiming);
  page.Gauge("quorate_disk_write_pending_seconds", "The age of the oldest disk write in progress.",
             Seconds(replica.health().write_age()));
  page.Gauge("quorate_disk_stalled", "Whether a write to the disk hangs.",
             replica.health().stalled());
  page.Gauge("quorate_log_in_doubt", "Whether the log may lack entries that it acknowledged.",
             replica.core().log().doubt().has_value());
  page.Gauge("quorate_log_kept_bytes", "The log on disk that only other members need.",
             replica.space().kept_log_bytes);
  page.Counter("quorate_log_read_entries_total", "Entries read from the disk for other members.",
               stats.log_entries_read);
  page.Histogram("etcd_disk_wal_fsync_duration_seconds",
                 "The time to write to the log and sync it.", Cumulative(stats.log_syncs));
  page.Histogram("etcd_disk_backend_commit_duration_seconds",
                 "The time to commit a batch to the state.", Cumulative(stats.state_commits));
  page.Gauge("etcd_disk_wal_write_bytes_total", "Bytes of entries and votes written to the log.",
             stats.log_bytes);
  page.Histogram("etcd_disk_backend_defrag_duration_seconds", "The time to reclaim disk space.",
                 Cumulative(stats.reclaims));
}

void ReportAlarmsAndVolume(const replica::Replica& replica, metrics::Page& page) {
  for (const auto type : {etcdserverpb::NOSPACE, etcdserverpb::CORRUPT}) {
    page.Gauge("quorate_alarm", "Whether the cluster has raised the alarm.",
               replica.store().alarms().Has(type), {{"type", etcdserverpb::AlarmType_Name(type)}});
  }
  for (const etcdserverpb::AlarmMember& alarm : replica.store().alarms().List()) {
    page.Gauge("etcd_debugging_server_alarms", "The alarms that are raised.", 1,
               {{"alarm_type", etcdserverpb::AlarmType_Name(alarm.alarm())},
                {"server_id", IdLabel(alarm.memberid())}});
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
               {{"server_id", IdLabel(Raw(host.member_id()))}});
  }
  const bool has_leader = host.leader() != MemberId{};
  page.Gauge("etcd_server_has_leader", "Whether this member knows of a leader.", has_leader);
  page.Gauge("etcd_server_is_leader", "Whether this member is the leader.",
             has_leader && host.leader() == host.member_id());
  page.Gauge("etcd_server_is_learner", "Whether this member is a learner.", host.is_learner());
  if (const absl::StatusOr<replica::Replica*> replica = host.replica(); replica.ok()) {
    ReportConsensus(**replica, page);
    ReportMembership(**replica, page);
    ReportSnapshots(**replica, page);
    ReportStorage(**replica, page);
    ReportRequests(**replica, page);
    ReportAlarmsAndVolume(**replica, page);
  }
}

}  // namespace quorate::service
