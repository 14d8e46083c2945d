// What the --initial-* flags mean to a blank data directory. No I/O.
#pragma once

#include <vector>

#include "member/cli/config/config.h"
#include "member/common/api/membership.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"

namespace quorate::cli {

struct InitialCluster {
  // For a new cluster: the ids that etcd derives from the same flags, and the voters by id.
  ClusterId cluster{};
  MemberId self{};
  std::vector<api::Member> voters;
  // For an existing cluster: the other members, which this member asks about the cluster.
  std::vector<net::Url> others;
};

absl::StatusOr<InitialCluster> ReadInitialCluster(const Config& config);

}  // namespace quorate::cli
