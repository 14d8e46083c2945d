// The keys of etcd's v3 discovery protocol, and what they say about the members. No I/O.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/cli/config/initial_cluster.h"
#include "member/common/api/kv.pb.h"

namespace quorate::cli {

// One member's view of the keys under one token.
class Registry {
 public:
  explicit Registry(const Config& config);

  etcdserverpb::RangeRequest SizeRequest() const;
  etcdserverpb::RangeRequest MembersRequest() const;
  etcdserverpb::PutRequest Registration() const;

  // The members who registered first, once this member is among them and there are enough. Fails if
  // the size is unusable, or the cluster is full without this member.
  absl::StatusOr<std::optional<std::vector<InitialPeer>>> Read(
      const etcdserverpb::RangeResponse& size, const etcdserverpb::RangeResponse& members) const;

 private:
  std::string size_key_;
  std::string members_key_;
  std::string own_key_;
  std::string own_value_;
};

}  // namespace quorate::cli
