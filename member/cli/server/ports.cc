#include "member/cli/server/ports.h"

namespace quorate::cli {
namespace {

absl::StatusOr<std::unique_ptr<net::TlsContext>> LoadIfSet(const net::TlsOptions& options) {
  if (!options.enabled()) return nullptr;
  return net::TlsContext::Load(options);
}

absl::StatusOr<std::vector<Port>> Reserve(const std::vector<net::Url>& urls, net::TlsContext* tls) {
  std::vector<Port> ports;
  for (const net::Url& url : urls) {
    QUORATE_ASSIGN_OR_RETURN(net::Socket socket, net::Socket::Bind(url));
    ports.push_back({std::move(socket), url.tls ? tls : nullptr});
  }
  return ports;
}

absl::StatusOr<std::vector<Port>> Listen(const std::vector<net::Url>& urls, net::TlsContext* tls) {
  QUORATE_ASSIGN_OR_RETURN(std::vector<Port> ports, Reserve(urls, tls));
  for (const Port& port : ports) QUORATE_RETURN_IF_ERROR(port.socket.Listen());
  return ports;
}

}  // namespace

absl::StatusOr<Ports> Ports::Acquire(const Config& config) {
  Ports ports;
  QUORATE_ASSIGN_OR_RETURN(ports.client_tls, LoadIfSet(config.client_tls));
  QUORATE_ASSIGN_OR_RETURN(ports.peer_tls, LoadIfSet(config.peer_tls));
  net::TlsContext* client_tls = ports.client_tls.get();
  net::TlsContext* peer_tls = ports.peer_tls.get();
  QUORATE_ASSIGN_OR_RETURN(ports.peer, Listen(config.listen_peer_urls, peer_tls));
  QUORATE_ASSIGN_OR_RETURN(ports.metrics, Listen(config.listen_metrics_urls, client_tls));
  QUORATE_ASSIGN_OR_RETURN(ports.admin, Listen(config.listen_admin_urls, peer_tls));
  QUORATE_ASSIGN_OR_RETURN(ports.client, Reserve(config.listen_client_urls, client_tls));
  QUORATE_ASSIGN_OR_RETURN(ports.client_http, Reserve(config.listen_client_http_urls, client_tls));
  return ports;
}

}  // namespace quorate::cli
