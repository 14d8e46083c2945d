#include "member/cli/server/servers.h"

#include "member/common/net/connection_limit.h"
#include "member/common/rpc/reflection_service.h"
#include "member/service/admin_service.h"
#include "member/service/auth_service.h"
#include "member/service/backend.h"
#include "member/service/cluster_service.h"
#include "member/service/concurrency/election_service.h"
#include "member/service/concurrency/lock_service.h"
#include "member/service/diagnosis_service.h"
#include "member/service/follow_service.h"
#include "member/service/health_service.h"
#include "member/service/kv_service.h"
#include "member/service/lease_service.h"
#include "member/service/maintenance_service.h"
#include "member/service/past_service.h"
#include "member/service/quota_service.h"
#include "member/service/snapshot_service.h"
#include "member/watch/hub.h"

namespace quorate::cli {
namespace {

using rpc::Listener;

// Connections must leave enough file descriptors for the log and the engine. Otherwise too many
// clients would look like a disk failure.
net::FileLimitSplit Files() { return net::SplitFileLimit(net::OpenFileLimit(), 4096); }

// The connection limit of the admin server, and of the metrics server. Both come out of the
// reserve.
size_t OtherConnections() { return Files().reserve / 8; }

absl::StatusOr<client::Credentials> DialCredentials(const net::TlsOptions& tls) {
  const bool own_pair = !tls.dial_cert_file.empty();
  Disk& disk = SystemDisk();
  client::Credentials credentials;
  if (!tls.ca_file.empty()) {
    QUORATE_ASSIGN_OR_RETURN(credentials.ca, disk.Read(tls.ca_file));
    // No CAs would mean those of the system.
    if (credentials.ca.empty()) return absl::FailedPreconditionError(tls.ca_file + " is empty");
  }
  QUORATE_ASSIGN_OR_RETURN(credentials.certificate,
                           disk.Read(own_pair ? tls.dial_cert_file : tls.cert_file));
  QUORATE_ASSIGN_OR_RETURN(credentials.key, disk.Read(own_pair ? tls.dial_key_file : tls.key_file));
  return credentials;
}

void ReportPeers(MemberId self, const peer::Transport& transport, metrics::Page& page) {
  for (const auto& [peer, traffic] : transport.traffic()) {
    const std::string id = fmt::format("{:x}", Raw(peer));
    page.Counter("etcd_network_peer_sent_bytes_total", "Bytes sent to a peer.", traffic.bytes_sent,
                 {{"To", id}});
    page.Counter("etcd_network_peer_received_bytes_total", "Bytes received from a peer.",
                 traffic.bytes_received, {{"From", id}});
    page.Counter("etcd_network_peer_sent_failures_total", "Messages to a peer that were dropped.",
                 traffic.send_failures, {{"To", id}});
    page.Counter("etcd_network_peer_received_failures_total",
                 "Messages from a peer that were malformed.", traffic.receive_failures,
                 {{"From", id}});
    const metrics::Page::Labels pair = {{"Local", fmt::format("{:x}", Raw(self))}, {"Remote", id}};
    page.Gauge("etcd_network_active_peers", "Whether a peer is connected.",
               transport.IsConnected(peer), pair);
    page.Counter("etcd_network_disconnected_peers_total", "Times that a peer was disconnected.",
                 traffic.disconnects, pair);
    page.Histogram("etcd_network_peer_round_trip_time_seconds", "The time for a peer to answer.",
                   traffic.round_trip_seconds.Collect().histogram, {{"To", id}});
  }
}

// `hub` is null until somebody watches.
void ReportWatches(const watch::Hub* hub, metrics::Page& page) {
  page.Gauge("etcd_debugging_mvcc_watch_stream_total", "Streams of watchers.",
             hub != nullptr ? hub->session_count() : 0);
  page.Gauge("etcd_debugging_mvcc_watcher_total", "Watchers.",
             hub != nullptr ? hub->watcher_count() : 0);
  page.Gauge("etcd_debugging_mvcc_slow_watcher_total", "Watchers that read from history.",
             hub != nullptr ? hub->behind_count() : 0);
}

}  // namespace

Servers::Servers(net::EventLoop& loop, host::Host& host, peer::Transport& transport,
                 const Config& config, follow::Connectors source, AuditLog::Outputs audit_outputs)
    : config_(config),
      probes_(loop, &host, 2 * config.replica.election_timeout),
      watches_(host),
      backup_service_(router_, host, config.backup,
                      [&config] { return DialCredentials(config.peer_tls); }),
      standby_(host, std::move(source), config.follow.quiet_time),
      recorder_(service::NewCallRecorder(host, config.slow)),
      gate_(host, config.replica),
      front_end_(loop, router_, Observed(service::MemberBackend(host, probes_, config.replica))),
      client_(loop,
              {.connections = std::min(Files().clients, config.max_connections),
               .input_bytes = front_end_.max_body_bytes(),
               .streams = config.max_streams,
               .buffers = host.environment().buffers},
              [this](const auto& exchange) { front_end_.Serve(Listener::kClient, exchange); }),
      admin_(loop,
             {.connections = OtherConnections(),
              .input_bytes = front_end_.max_body_bytes(),
              .buffers = std::make_shared<MemoryBudget>(config.max_buffer_bytes)},
             [this](const auto& exchange) { front_end_.Serve(Listener::kAdmin, exchange); }),
      metrics_(loop, {.connections = OtherConnections(), .buffers = rpc::ProbeBuffers()},
               [this](const auto& exchange) { probes_.Serve(exchange); }) {
  service::AddKvService(router_, host);
  service::AddWatchService(router_, watches_);
  service::AddLeaseService(router_, host);
  service::AddLockService(router_, watches_);
  service::AddElectionService(router_, watches_);
  service::AddHealthService(router_, loop, host);
  rpc::AddReflectionService(router_);
  service::AddAuthService(router_, host);
  service::AddClusterService(router_, host);
  service::AddMaintenanceService(router_, host);
  service::AddSnapshotService(router_, host);
  service::AddFollowService(router_, host, standby_);
  service::AddDiagnosisService(router_, watches_, *recorder_);
  service::AddPastService(router_, host, config.backup);
  service::AddQuotaService(router_, host);
  service::AddAdminService(router_, host,
                           [&transport](const auto& hints) { return transport.Hint(hints); });
  if (config.tracing.enabled) span_exporter_.emplace(config.tracing, *recorder_);
  if (!audit_outputs.empty())
    audit_log_.emplace(host, config.audit.level, std::move(audit_outputs));
  front_end_.metrics().Prepare(router_, config.extensive_metrics);
  probes_.ExtendMetrics([this, &host, &transport](metrics::Page& page) {
    front_end_.metrics().Report(page);
    rpc::ReportBuffers(*host.environment().buffers, page);
    ReportPeers(host.member_id(), transport, page);
    backup_service_.Report(page);
    service::ReportFollowing(standby_, page);
    service::ReportSlowRequests(*recorder_, page);
    if (span_exporter_) span_exporter_->Report(page);
    if (audit_log_) audit_log_->Report(page);
    ReportWatches(watches_.hub(), page);
  });
}

rpc::Backend Servers::Observed(rpc::Backend backend) {
  backend.observe = [this](const auto& method, rpc::CallContext& context, const auto& exchange) {
    rpc::CallObservers observers;
    if (audit_log_) observers.push_back(audit_log_->Observe(method, context));
    if (!diagnosis::IsEtcdMethod(method)) return observers;
    observers.push_back(recorder_->Observe(method, context, exchange));
    if (auto gate = gate_.Observe(method, context.caller)) observers.push_back(std::move(gate));
    return observers;
  };
  return backend;
}

absl::Status Servers::ServeClients(std::vector<Port> ports, std::vector<Port> http_ports) {
  rpc::HttpPolicy policy = config_.http_policy;
  policy.http = http_ports.empty();
  QUORATE_RETURN_IF_ERROR(Listen(std::move(ports), policy));
  policy.http = true;
  policy.grpc = false;
  return Listen(std::move(http_ports), policy);
}

absl::Status Servers::Listen(std::vector<Port> ports, const rpc::HttpPolicy& policy) {
  for (Port& port : ports) {
    QUORATE_RETURN_IF_ERROR(port.socket.Listen());
    rpc::HttpPolicy own = policy;
    // The host list protects against DNS rebinding, which TLS already prevents.
    if (port.tls != nullptr && !port.also_plain) own.hosts.clear();
    client_.Serve(
        std::move(port.socket), port.tls,
        [own](net::Exchange& exchange) { return own.Admit(exchange); }, port.also_plain);
  }
  return absl::OkStatus();
}

}  // namespace quorate::cli
