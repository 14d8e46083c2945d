// What the --initial-* flags mean to a blank data directory. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "member/cli/config/config.h"
#include "member/common/api/membership.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"
#include "member/common/net/url_comparison.h"

namespace quorate::cli {

// An entry of --initial-cluster. A name has one for each of its URLs.
struct InitialPeer {
  std::string name;
  net::Url url;
};

struct InitialCluster {
  // For a new cluster: the ids that etcd derives from the same flags, and the voters by id.
  ClusterId cluster{};
  MemberId self{};
  std::vector<api::Member> voters;
  // For an existing cluster: the URLs under which this member was added, and the other members,
  // which it asks about the cluster.
  std::vector<std::string> own_urls;
  std::vector<net::Url> others;
};

// Parses NAME=URL,...
absl::StatusOr<std::vector<InitialPeer>> ParsePeers(std::string_view text);

// The entries of --initial-cluster, or else this member alone. It fails if the flags name several
// ways to find the members, or one that cannot be used.
absl::StatusOr<std::vector<InitialPeer>> ListedPeers(const Config& config);

// Unavailable means that it depends on a name that is not in `resolved` whether `peers` give this
// member the URLs that it advertises.
absl::StatusOr<InitialCluster> ReadInitialCluster(const Config& config,
                                                  const std::vector<InitialPeer>& peers,
                                                  const net::HostAddresses& resolved);

// The error that the flags are sure to give, whatever DNS or a discovery service may say.
absl::Status CheckInitialCluster(const Config& config);

MemberId DeriveMemberId(std::vector<std::string> peer_urls, std::string_view token);

}  // namespace quorate::cli
