#include "member/cli/discovery/registry.h"

#include <algorithm>
#include <filesystem>

#include "member/common/base/quote.h"
#include "member/common/flags/values.h"
#include "member/raft/membership.h"

namespace quorate::cli {
namespace {

std::string RegistryKey(const Config& config, std::string_view name) {
  return std::filesystem::path(fmt::format("/_etcd/registry/{}/{}", config.discovery.token, name))
      .lexically_normal();
}

}  // namespace

Registry::Registry(const Config& config)
    : size_key_(RegistryKey(config, "_config/size")), members_key_(RegistryKey(config, "members")) {
  const MemberId self = DeriveMemberId(Texts(config.advertise_peer_urls), config.discovery.token);
  own_key_ = fmt::format("{}/{:x}", members_key_, Raw(self));
  for (const net::Url& url : config.advertise_peer_urls) {
    own_value_ +=
        fmt::format("{}{}={}", own_value_.empty() ? "" : ",", config.replica.name, url.text);
  }
}

etcdserverpb::RangeRequest Registry::SizeRequest() const {
  etcdserverpb::RangeRequest request;
  request.set_key(size_key_);
  return request;
}

etcdserverpb::RangeRequest Registry::MembersRequest() const {
  etcdserverpb::RangeRequest request;
  request.set_key(members_key_);
  request.set_range_end(members_key_);
  ++request.mutable_range_end()->back();
  request.set_sort_target(etcdserverpb::RangeRequest::CREATE);
  request.set_sort_order(etcdserverpb::RangeRequest::ASCEND);
  return request;
}

etcdserverpb::PutRequest Registry::Registration() const {
  etcdserverpb::PutRequest request;
  request.set_key(own_key_);
  request.set_value(own_value_);
  return request;
}

absl::StatusOr<std::optional<std::vector<InitialPeer>>> Registry::Read(
    const etcdserverpb::RangeResponse& size, const etcdserverpb::RangeResponse& members) const {
  if (size.kvs().empty()) {
    return absl::NotFoundError(fmt::format(
        "the discovery service has no key {}; put the number of members there", Quoted(size_key_)));
  }
  const absl::StatusOr<int64_t> wanted =
      flags::WholeNumber(size.kvs(0).value(), 1, raft::kMaxVoters);
  if (!wanted.ok()) {
    return flags::About("the discovery service's key " + Quoted(size_key_), wanted.status());
  }
  std::string entries;
  int64_t count = 0;
  bool has_self = false;
  for (const auto& member : members.kvs()) {
    // etcd skips such a key too.
    if (member.value().find('=') == std::string::npos) continue;
    entries += member.value() + ',';
    has_self = has_self || member.key() == own_key_;
    if (++count == *wanted) break;
  }
  if (count < *wanted) return std::nullopt;
  if (!has_self) {
    return absl::FailedPreconditionError(
        "the cluster of --discovery-token is full; use a new token, or join with `etcdctl member "
        "add` and --initial-cluster");
  }
  absl::StatusOr<std::vector<InitialPeer>> peers = ParsePeers(entries);
  if (!peers.ok()) return flags::About("a member in the discovery service", peers.status());
  return *std::move(peers);
}

}  // namespace quorate::cli
