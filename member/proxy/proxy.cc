#include "member/proxy/proxy.h"

#include <algorithm>
#include <csignal>
#include <random>

#include "member/common/base/heap.h"
#include "member/common/base/log.h"
#include "member/common/base/version.h"
#include "member/common/flags/systemd.h"
#include "member/common/net/connection_limit.h"
#include "member/common/net/http_server.h"
#include "member/common/rpc/front_end.h"
#include "member/common/rpc/grpc_call.h"
#include "member/proxy/probes.h"
#include "member/proxy/services.h"

namespace quorate::proxy {
namespace {

// A member has already waited three election timeouts before it tells the proxy that it has no
// leader. This interval only covers the search for another member.
constexpr Duration kLeaderCheckInterval = std::chrono::seconds(1);

constexpr Duration kDrainPoll = std::chrono::milliseconds(5);
constexpr int kDrainPolls = 400;
constexpr Duration kTrimInterval = std::chrono::seconds(5);

constexpr size_t kMetricsConnections = 64;

// Clients must leave enough file descriptors for members, certificates and the password file.
size_t ClientConnections() {
  return net::SplitFileLimit(net::OpenFileLimit(), 4 * kMetricsConnections).clients;
}

// Unlike a member, etcd's proxy listens on a name too: on one of its addresses, IPv4 if it has any.
net::Url WithAddress(net::Url url) {
  for (const auto& [name, ips] : net::LookUpNames(net::NamesToResolve({url.text}))) {
    if (ips.empty()) continue;
    url.host =
        std::ranges::min(ips, {}, [](const std::string& ip) { return ip.find(':') != ip.npos; });
  }
  return url;
}

absl::Status Listen(const net::Url& url, net::TlsContext* tls, net::HttpServer& server) {
  QUORATE_ASSIGN_OR_RETURN(net::Socket socket, net::Socket::Bind(WithAddress(url)));
  QUORATE_RETURN_IF_ERROR(socket.Listen());
  server.Serve(std::move(socket), url.tls ? tls : nullptr);
  return absl::OkStatus();
}

class Process {
 public:
  Process(const Options& options, net::TlsContext* listen_tls)
      : options_(options),
        listen_tls_(listen_tls),
        buffers_(std::make_shared<MemoryBudget>(options.max_buffer_bytes)),
        keys_(options.key_prefix),
        members_(loop_, options.connection, options.endpoints, !options.dial_tls.cert_file.empty(),
                 buffers_),
        credential_(members_, clock_, options.user, options.password),
        hub_(loop_, clock_, members_, credential_, keys_,
             {.fragment_bytes = MaxMessageBytes(),
              .total_bytes = options.max_event_bytes,
              .max_watchers = options.max_counts.watchers}),
        keep_alives_(loop_, members_),
        discovery_(loop_, clock_, members_, credential_, keys_, options.discovery),
        components_{loop_, buffers_,     members_,   keys_,
                    hub_,  keep_alives_, discovery_, options.ordered_reads},
        probes_(loop_, members_, [this](metrics::Page& page) { Report(page); }),
        front_end_(loop_, router_,
                   {.has_leader = [this] { return members_.has_leader(); },
                    // Only the cluster can validate a token.
                    .caller_with_token = [](std::string_view) { return api::Caller(); },
                    .serve_http = [this](const auto& exchange) { probes_.Serve(exchange); },
                    .max_message_bytes = MaxMessageBytes(),
                    .election_timeout = kLeaderCheckInterval,
                    .max_open_calls = options.max_counts.streams}),
        clients_(
            loop_,
            {.connections = std::min(ClientConnections(), options.max_counts.connections),
             .input_bytes = front_end_.max_body_bytes(),
             .streams = options.max_streams,
             .buffers = buffers_},
            [this](const auto& exchange) { front_end_.Serve(rpc::Listener::kClient, exchange); }),
        metrics_(loop_, {.connections = kMetricsConnections, .buffers = rpc::ProbeBuffers()},
                 [this](const auto& exchange) { probes_.Serve(exchange); }) {
    AddServices(router_, components_);
    front_end_.metrics().Prepare(router_, /*time_all=*/false);
  }

  absl::Status Run() {
    loop_.OnSignals({SIGTERM, SIGINT}, [this] { Stop(); });
    QUORATE_RETURN_IF_ERROR(Listen(options_.listen, listen_tls_, clients_));
    if (options_.metrics) QUORATE_RETURN_IF_ERROR(Listen(*options_.metrics, listen_tls_, metrics_));
    // Tools wait for these words, which are etcd's.
    LogInfo("started gRPC proxy version={} url={} buffer_bytes={}", Version(), options_.listen.text,
            options_.max_buffer_bytes);
    flags::NotifySystemdOfReadiness();
    TrimHeapLater();
    loop_.Run();
    return absl::OkStatus();
  }

 private:
  size_t MaxMessageBytes() const { return rpc::MaxMessageBytes(options_.max_request_bytes); }

  // glibc does not return freed memory to the system by itself, except at the end of the heap.
  void TrimHeapLater() {
    loop_.After(kTrimInterval, [this] {
      ReleaseFreedMemory();
      TrimHeapLater();
    });
  }

  void Stop() {
    // A second signal stops the proxy immediately.
    if (std::exchange(stopping_, true)) return loop_.Stop();
    LogInfo("proxy stopping reason=signal");
    front_end_.EndStreams();
    clients_.Drain();
    EndWhenDrained(kDrainPolls);
  }

  void EndWhenDrained(int polls_left) {
    if (clients_.connection_count() == 0 || polls_left == 0) return loop_.Stop();
    loop_.After(kDrainPoll, [this, polls_left] { EndWhenDrained(polls_left - 1); });
  }

  void Report(metrics::Page& page) {
    const Hub::Counts counts = hub_.Count();
    page.Gauge("quorate_proxy_watch_streams", "Clients' Watch streams.", counts.sessions);
    page.Gauge("quorate_proxy_watchers", "Clients' watchers.", counts.watchers);
    page.Gauge("quorate_proxy_slow_watchers", "Watchers that have events waiting.", counts.behind);
    for (const auto& [kind, count] :
         {std::pair("shared", counts.shared_watches), {"own", counts.private_watches}}) {
      page.Gauge("quorate_proxy_upstream_watches", "Watches on the cluster.", count,
                 {{"kind", kind}});
    }
    page.Gauge("etcd_grpc_proxy_watchers_coalescing_total",
               "Watchers that share a watch, without the first of each.", counts.saved_watchers);
    page.Counter("etcd_grpc_proxy_events_coalescing_total",
                 "Responses with events that sharing has saved the cluster.",
                 counts.saved_responses);
    page.Gauge("quorate_proxy_event_bytes", "Events that are kept in memory.", counts.log_bytes);
    page.Gauge("quorate_proxy_can_share", "Whether auth is off, or the proxy can read roles.",
               hub_.mode() == PermissionCache::Mode::kAuthOff ||
                   hub_.mode() == PermissionCache::Mode::kRolesReadable);
    page.Gauge("quorate_proxy_upstream_keep_alive_streams", "Keep-alive streams to the cluster.",
               keep_alives_.size());
    page.Gauge("quorate_proxy_endpoints", "Member endpoints, configured and discovered.",
               members_.endpoint_count());
    page.Gauge("quorate_proxy_connected", "Whether a member responds.", members_.connected());
    front_end_.metrics().Report(page);
    rpc::ReportBuffers(*buffers_, page);
  }

  const Options& options_;
  net::TlsContext* const listen_tls_;
  net::EventLoop loop_;
  SystemClock clock_;
  const std::shared_ptr<MemoryBudget> buffers_;
  const KeySpace keys_;
  MemberPool members_;
  Credential credential_;
  Hub hub_;
  KeepAlives keep_alives_;
  Discovery discovery_;
  const Components components_;
  Probes probes_;
  rpc::Router router_;
  rpc::FrontEnd front_end_;
  net::HttpServer clients_;
  net::HttpServer metrics_;
  bool stopping_ = false;
};

}  // namespace

absl::Status Run(Options options) {
  std::unique_ptr<net::TlsContext> listen_tls;
  std::unique_ptr<net::TlsContext> dial_tls;
  if (options.listen_tls.enabled()) {
    QUORATE_ASSIGN_OR_RETURN(listen_tls, net::TlsContext::Load(options.listen_tls));
  }
  if (options.endpoints.front().tls) {
    QUORATE_ASSIGN_OR_RETURN(dial_tls, net::TlsContext::Load(options.dial_tls));
  }
  if (!options.user.empty()) QUORATE_RETURN_IF_ERROR(options.password().status());
  options.connection.tls = dial_tls.get();
  // So that proxies spread over the members.
  std::ranges::shuffle(options.endpoints, std::random_device());
  return Process(options, listen_tls.get()).Run();
}

}  // namespace quorate::proxy
