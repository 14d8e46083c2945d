#include "member/cli/server/run.h"

#include <absl/strings/str_join.h>

#include <csignal>
#include <filesystem>
#include <optional>

#include "member/cli/config/initial_cluster.h"
#include "member/cli/discovery/cluster_finder.h"
#include "member/cli/server/early_probes.h"
#include "member/cli/server/ports.h"
#include "member/cli/server/scrubber.h"
#include "member/cli/server/servers.h"
#include "member/common/base/heap.h"
#include "member/common/base/version.h"
#include "member/common/flags/systemd.h"
#include "member/engine/cached_engine.h"
#include "member/engine/rocks_engine.h"
#include "member/follow/real_connectors.h"
#include "member/host/host.h"
#include "member/peer/discovery.h"
#include "member/peer/transport.h"

namespace quorate::cli {
namespace {

constexpr uint64_t kReserveFloorBytes = 4 << 20;

absl::StatusOr<std::unique_ptr<engine::Engine>> OpenEngine(const engine::RocksSpace& space,
                                                           size_t cache_bytes,
                                                           const std::string& directory,
                                                           bool create) {
  QUORATE_ASSIGN_OR_RETURN(auto rocks, engine::OpenRocksEngineWithin(space, directory, create));
  return engine::WithCache(std::move(rocks), cache_bytes);
}

using State = host::Host::State;
using std::chrono::milliseconds;

// How long to wait for the last responses and peer messages to be sent.
constexpr Duration kDrainTime = milliseconds(1000);
constexpr Duration kDrainPoll = milliseconds(5);

// A longer election timeout means that longer silences are expected.
Duration PeerTick(const replica::Options& options) {
  return std::max<Duration>(milliseconds(500), options.election_timeout / 2);
}

bool IsOutOfService(State state) {
  return state == State::kRemoved || state == State::kDamaged || state == State::kFenced ||
         state == State::kDiverged;
}

void Serve(std::vector<Port> ports, net::HttpServer& server) {
  for (Port& port : ports) server.Serve(std::move(port.socket), port.tls);
}

void WarnOfPlainUrls(const std::vector<net::Url>& urls, const net::TlsOptions& tls) {
  for (const net::Url& url : urls) {
    if (url.tls || !tls.enabled()) continue;
    LogWarning("URL is http, so certificates are neither served nor checked on it url={}",
               url.text);
  }
}

void WarnOfOpenPeerPort(const net::TlsOptions& tls) {
  if (tls.cert_file.empty() || !tls.ca_file.empty()) return;
  if (!tls.allowed_common_names.empty() || !tls.allowed_hosts.empty()) return;
  LogWarning("no --peer-trusted-ca-file, so strangers can act as members admitted={}",
             tls.client_certificates == net::ClientCertificates::kRequired
                 ? "any certificate from the system's CAs"
                 : "anyone who reaches the peer port");
}

void DescribeTlsFiles(const Ports& ports, admin::v1::InspectResponse& view) {
  for (net::TlsContext* context : {ports.client_tls.get(), ports.peer_tls.get()}) {
    if (context == nullptr) continue;
    const std::map<std::string, std::string>& files = context->LoadedFiles();
    view.mutable_tls_files()->insert(files.begin(), files.end());
  }
}

// Connects the host to the network, and reacts when the host's state changes.
class Process final : private peer::Local {
 public:
  Process(const Config& config, Ports ports)
      : config_(config),
        ports_(std::move(ports)),
        transport_(loop_, ports_.peer_tls.get(), PeerTick(config.replica)) {}

  absl::Status Run() {
    loop_.OnSignals({SIGTERM, SIGINT}, [this] { OnSignal(); });
    QUORATE_ASSIGN_OR_RETURN(AuditLog::Outputs audit_outputs, AuditLog::OpenOutputs(config_));
    QUORATE_RETURN_IF_ERROR(OpenHost());
    host_->ExtendInspect([this](auto& view) { DescribeTlsFiles(ports_, view); });
    transport_.Start(*this);
    for (Port& port : ports_.peer) transport_.Serve(std::move(port.socket), port.tls != nullptr);
    servers_.emplace(
        loop_, *host_, transport_, config_,
        follow::RealConnectors(loop_, clock_, config_.follow, config_.replica.data_dir),
        std::move(audit_outputs));
    Serve(std::move(ports_.metrics), servers_->metrics());
    Serve(std::move(ports_.admin), servers_->admin());
    // Whoever bootstraps such a member may first wait for its start.
    if (config_.await_bootstrap && host_->state() == State::kBlank)
      flags::NotifySystemdOfReadiness();
    loop_.Defer([this] { Begin(); });
    loop_.Run();
    return outcome_;
  }

 private:
  absl::Status OpenHost() {
    const EarlyProbes probes(ports_.metrics);
    const engine::RocksSpace space{config_.replica.quota_bytes, &reserve_, config_.rocks_memory};
    const auto open_engine = std::bind_front(OpenEngine, space, config_.record_cache_bytes);
    replica::Environment environment{clock_, *disk_, loop_, random_, transport_, open_engine};
    environment.reserve = &reserve_;
    if (!config_.replica.wal_dir.empty()) {
      environment.wal_dir_disk = wal_dir_disk_.get();
      environment.wal_dir_reserve = &wal_dir_reserve_;
    }
    environment.buffers = std::make_shared<MemoryBudget>(config_.max_buffer_bytes);
    QUORATE_ASSIGN_OR_RETURN(host_, host::Host::Open(config_.replica, std::move(environment),
                                                     [this] { FollowState(); }));
    return absl::OkStatus();
  }

  void Begin() {
    if (IsOutOfService(host_->state())) return LeaveService();
    LogInfo("member starting version={} name={} data_dir={}", Version(), config_.replica.name,
            config_.replica.data_dir);
    LogInfo("memory sized limit_bytes={} buffer_bytes={} held_log_bytes={}",
            flags::LimitText(config_.memory), config_.max_buffer_bytes,
            config_.replica.max_held_log_bytes);
    WarnOfPlainUrls(config_.listen_client_urls, config_.client_tls);
    WarnOfPlainUrls(config_.listen_client_http_urls, config_.client_tls);
    WarnOfPlainUrls(config_.listen_peer_urls, config_.peer_tls);
    WarnOfOpenPeerPort(config_.peer_tls);
    if (host_->state() != State::kBlank) return FollowState();
    if (config_.await_bootstrap) return LogInfo("data directory is blank, awaiting Found or Join");
    finder_.emplace(loop_, config_, [this](absl::StatusOr<InitialCluster> initial) {
      if (stopping_) return;
      StopIfFailed(initial.ok() ? EnterInitialCluster(*std::move(initial)) : initial.status());
    });
  }

  absl::Status EnterInitialCluster(InitialCluster initial) {
    // Whoever forges an SRV record can get a certificate for its target from a public CA.
    const std::string& domain = config_.discovery.srv_domain;
    if (!domain.empty() && ports_.peer_tls && config_.peer_tls.ca_file.empty()) {
      ports_.peer_tls->ExpectServerName(domain);
    }
    if (!config_.join_existing) {
      return host_->Bootstrap(initial.cluster, initial.self, std::move(initial.voters));
    }
    discovery_.emplace(loop_, ports_.peer_tls.get(),
                       peer::Discovery::Options{.others = std::move(initial.others),
                                                .own_peer_urls = std::move(initial.own_urls),
                                                .incarnation = host_->incarnation(),
                                                .patience = config_.replica.request_timeout()},
                       [this](const absl::StatusOr<admin::v1::JoinRequest>& join) {
                         if (!stopping_)
                           StopIfFailed(join.ok() ? host_->Join(*join) : join.status());
                       });
    return absl::OkStatus();
  }

  void FollowState() {
    if (stopping_) return;
    const State state = host_->state();
    if (state == State::kFailed) StopIfFailed(absl::InternalError(host_->reason()));
    if (state == State::kServing && !has_served_) StopIfFailed(OpenToClients());
    if (IsOutOfService(state)) LeaveService();
    servers_->EndUnavailableStreams();
  }

  absl::Status OpenToClients() {
    has_served_ = true;
    // Repeating the log takes much memory for a moment.
    loop_.Offload(WorkerQueue::kMaintenance, ReleaseFreedMemory, [] {});
    scrubber_.emplace(config_, loop_, *host_);
    QUORATE_RETURN_IF_ERROR(
        servers_->ServeClients(std::move(ports_.client), std::move(ports_.client_http)));
    // Tools wait for these words, which are etcd's.
    LogInfo("ready to serve client requests urls={}",
            absl::StrJoin(Texts(config_.listen_client_urls), ","));
    flags::NotifySystemdOfReadiness();
    return absl::OkStatus();
  }

  void LeaveService() {
    if (config_.await_bootstrap || host_->state() == State::kFenced) {
      LogWarning("out of service, answering only admin calls and probes reason={}",
                 host_->reason());
      CloseToClients();
      return transport_.Drain();
    }
    if (host_->state() == State::kRemoved && has_served_) {
      LogWarning("member stopping reason={}", host_->reason());
      return Stop();
    }
    StopIfFailed(absl::FailedPreconditionError(host_->reason()));
  }

  void CloseToClients() {
    ports_.client.clear();
    ports_.client_http.clear();
    servers_->EndStreams();
    servers_->client().Drain();
  }

  void OnSignal() {
    // A second signal stops the member immediately.
    if (stopping_) {
      StopWaitingForRoom();
      servers_->backup_service().Abort();
      return loop_.Stop();
    }
    LogInfo("member stopping reason=signal");
    Stop();
  }

  void StopWaitingForRoom() {
    reserve_.StopWaiting();
    wal_dir_reserve_.StopWaiting();
  }

  void StopIfFailed(const absl::Status& status) {
    if (status.ok()) return;
    outcome_.Update(status);
    Stop();
  }

  void Stop() {
    if (std::exchange(stopping_, true)) return;
    CloseToClients();
    servers_->admin().Drain();
    servers_->backup_service().BeginStop();
    servers_->standby().Stop();
    host_->Stop([this] {
      StopWaitingForRoom();
      // Deferred, so that the messages that the host sends in this loop iteration still go out.
      loop_.Defer([this] {
        transport_.Drain();
        servers_->backup_service().FinishStop(
            [this] { EndWhenDrained(clock_.Now() + kDrainTime); });
      });
    });
  }

  void EndWhenDrained(Instant deadline) {
    const size_t open = servers_->client().connection_count() +
                        servers_->admin().connection_count() + transport_.connection_count();
    if (open == 0 || clock_.Now() >= deadline) return loop_.Stop();
    loop_.After(kDrainPoll, [this, deadline] { EndWhenDrained(deadline); });
  }

  api::PeerIdentity identity() const override {
    api::PeerIdentity identity;
    identity.set_cluster_id(Raw(host_->cluster_id()));
    identity.set_member_id(Raw(host_->member_id()));
    identity.set_incarnation(Raw(host_->incarnation()));
    return identity;
  }
  admin::v1::InspectResponse Inspect() const override { return host_->Inspect(); }
  void Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message) override {
    host_->Receive(from, incarnation, std::move(message));
  }
  void OnConnected(MemberId peer) override { host_->OnConnected(peer); }
  void OnDisconnected(MemberId peer) override { host_->OnDisconnected(peer); }

  const Config& config_;
  const std::unique_ptr<Volume> volume_ = OpenSystemVolume(config_.replica.data_dir);
  quorate::Reserve reserve_{*volume_, kReserveFloorBytes};
  const std::unique_ptr<Disk> disk_ = WithReserve(SystemDisk(), reserve_);
  // These are used only with --wal-dir.
  const std::unique_ptr<Volume> wal_dir_volume_ = OpenSystemVolume(config_.replica.wal_dir);
  quorate::Reserve wal_dir_reserve_{*wal_dir_volume_, kReserveFloorBytes};
  const std::unique_ptr<Disk> wal_dir_disk_ = WithReserve(SystemDisk(), wal_dir_reserve_);
  net::EventLoop loop_;
  SystemClock clock_;
  SystemRandom random_;
  Ports ports_;
  peer::Transport transport_;
  std::unique_ptr<host::Host> host_;
  std::optional<Servers> servers_;
  std::optional<Scrubber> scrubber_;
  std::optional<ClusterFinder> finder_;
  std::optional<peer::Discovery> discovery_;
  bool has_served_ = false;
  bool stopping_ = false;
  absl::Status outcome_;
};

bool IsMissingOrEmpty(const std::string& directory) {
  std::error_code error;
  return std::filesystem::is_empty(directory, error) ||
         error == std::errc::no_such_file_or_directory;
}

}  // namespace

absl::Status RunMember(const Config& config) {
  // A member with data ignores the initial cluster, which has often gone out of date.
  if (!config.await_bootstrap && IsMissingOrEmpty(config.replica.data_dir)) {
    QUORATE_RETURN_IF_ERROR(CheckInitialCluster(config));
  }
  QUORATE_ASSIGN_OR_RETURN(Ports ports, Ports::Acquire(config));
  return Process(config, std::move(ports)).Run();
}

}  // namespace quorate::cli
