#include "member/cli/config/urls.h"

#include <algorithm>

#include "member/cli/config/initial_cluster.h"

namespace quorate::cli {
namespace {

// A member that listens on every address is of little use to others as localhost.
void AdvertiseDefaultHost(const std::string& default_host, const net::Url& listened,
                          std::string_view default_url, std::vector<net::Url>& advertised) {
  if (default_host.empty() || listened.is_unix() || listened.host != "0.0.0.0") return;
  if (advertised.size() != 1 || advertised.front().text != default_url) return;
  advertised.front() = *net::Url::Parse("http://" + net::HostAndPort(default_host, listened.port));
}

bool ListsSelfAtLocalhost(const Config& config) {
  const absl::StatusOr<std::vector<InitialPeer>> peers = ParsePeers(config.initial_cluster);
  return peers.ok() && std::ranges::any_of(*peers, [&](const InitialPeer& peer) {
           return peer.name == config.replica.name && peer.url.text == kDefaultPeerUrl;
         });
}

absl::Status CheckAdvertised(std::string_view flag, const std::vector<net::Url>& urls) {
  for (const net::Url& url : urls) {
    if (url.is_unix() || !url.host.empty()) continue;
    return absl::InvalidArgumentError(fmt::format(
        "{}: {} has no host; give the name or address that others should dial", flag, url.text));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DeriveUrls(const std::string& default_host, Config& config) {
  // etcd takes its own default for unset, and sample files spell that default out.
  if (config.initial_cluster == fmt::format("default={}", kDefaultPeerUrl) &&
      (config.replica.name != "default" || config.discovery.enabled())) {
    config.initial_cluster.clear();
  }
  if (!ListsSelfAtLocalhost(config)) {
    AdvertiseDefaultHost(default_host, config.listen_peer_urls.front(), kDefaultPeerUrl,
                         config.advertise_peer_urls);
  }
  AdvertiseDefaultHost(default_host, config.listen_client_urls.front(), kDefaultClientUrl,
                       config.advertise_client_urls);
  config.replica.client_urls = Texts(config.advertise_client_urls);
  QUORATE_RETURN_IF_ERROR(CheckAdvertised("--advertise-client-urls", config.advertise_client_urls));
  return CheckAdvertised("--initial-advertise-peer-urls", config.advertise_peer_urls);
}

}  // namespace quorate::cli
