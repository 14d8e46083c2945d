#include "member/cli/discovery/cluster_finder.h"

#include <memory>

#include "member/cli/discovery/dns.h"
#include "member/cli/discovery/registration.h"
#include "member/common/base/log.h"

namespace quorate::cli {

ClusterFinder::ClusterFinder(net::EventLoop& loop, const Config& config,
                             Reply<InitialCluster> reply)
    : loop_(loop), config_(config), reply_(std::move(reply)) {
  const absl::StatusOr<std::vector<InitialPeer>> listed = ListedPeers(config);
  if (!listed.ok() || config.discovery.endpoints.empty()) {
    loop_.Defer(lifetime_.Guard([this, listed] { Resolve(listed); }));
    return;
  }
  registration_ = std::jthread([this](const std::stop_token& stop) {
    loop_.Post(
        lifetime_.Guard([this, peers = RegisterAndAwaitPeers(config_, stop)] { Resolve(peers); }));
  });
}

void ClusterFinder::Resolve(const absl::StatusOr<std::vector<InitialPeer>>& peers) {
  if (!peers.ok()) return reply_(peers.status());
  if (config_.discovery.srv_domain.empty()) {
    absl::StatusOr<InitialCluster> initial = ReadInitialCluster(config_, *peers, {});
    if (!absl::IsUnavailable(initial.status())) return reply_(std::move(initial));
  }
  LogInfo("looking up the initial cluster in DNS");
  const auto found = std::make_shared<absl::StatusOr<ResolvedCluster>>();
  loop_.OffloadDetached(
      [found, config = config_, peers = *peers] { *found = ResolveCluster(config, peers); },
      lifetime_.Guard([this, found] {
        if (!found->ok()) return reply_(found->status());
        for (const std::string& url : (*found)->left_out) {
          LogWarning("SRV record left out of the cluster, because its host does not exist url={}",
                     url);
        }
        reply_(std::move((*found)->initial));
      }));
}

}  // namespace quorate::cli
