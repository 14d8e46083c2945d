#include "member/cli/server/ports.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace quorate::cli {
namespace {

absl::StatusOr<std::unique_ptr<net::TlsContext>> LoadIfSet(const net::TlsOptions& options) {
  if (!options.enabled()) return nullptr;
  return net::TlsContext::Load(options);
}

absl::StatusOr<std::vector<Port>> Reserve(const std::vector<net::Url>& urls, net::TlsContext* tls) {
  std::map<std::tuple<std::string, uint16_t, std::string>, std::vector<net::Url>> by_address;
  for (const net::Url& url : urls) by_address[{url.host, url.port, url.socket_path}].push_back(url);
  std::vector<Port> ports;
  for (const auto& [address, same] : by_address) {
    QUORATE_ASSIGN_OR_RETURN(net::Socket socket, net::Socket::Bind(same.front()));
    const bool any_tls = std::ranges::any_of(same, &net::Url::tls);
    ports.push_back({std::move(socket), any_tls ? tls : nullptr,
                     any_tls && !std::ranges::all_of(same, &net::Url::tls)});
  }
  return ports;
}

absl::StatusOr<std::vector<Port>> Listen(const std::vector<net::Url>& urls, net::TlsContext* tls) {
  std::vector<Port> ports;
  for (const net::Url& url : urls) {
    QUORATE_ASSIGN_OR_RETURN(net::Socket socket, net::Socket::Bind(url));
    QUORATE_RETURN_IF_ERROR(socket.Listen());
    ports.push_back({std::move(socket), url.tls ? tls : nullptr});
  }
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
