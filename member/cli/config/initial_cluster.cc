#include "member/cli/config/initial_cluster.h"

#include <absl/strings/str_join.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <map>
#include <set>

#include "member/common/base/quote.h"
#include "member/raft/membership.h"

namespace quorate::cli {
namespace {

using UrlsByName = std::map<std::string, std::set<std::string>>;

uint64_t HashToId(std::string_view bytes) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return boost::endian::load_big_u64(digest.data());
}

ClusterId DeriveClusterId(const std::vector<api::Member>& voters) {
  std::string ids;
  for (const api::Member& voter : voters) {
    const uint64_t id = boost::endian::native_to_big(voter.id());
    ids.append(reinterpret_cast<const char*>(&id), sizeof id);
  }
  return ClusterId{HashToId(ids)};
}

absl::StatusOr<UrlsByName> Group(const std::vector<InitialPeer>& peers) {
  UrlsByName groups;
  std::set<std::string> seen;
  for (const auto& [name, url] : peers) {
    if (!seen.insert(url.text).second) {
      return absl::InvalidArgumentError(
          fmt::format("--initial-cluster lists {} twice; give each member its own URL", url.text));
    }
    groups[name].insert(url.text);
  }
  return groups;
}

absl::Status CheckSelf(const UrlsByName& groups, const Config& config) {
  const std::string& name = config.replica.name;
  const auto self = groups.find(name);
  if (self == groups.end()) {
    return absl::InvalidArgumentError(
        fmt::format("--initial-cluster has no member {}; add it, or correct --name", Quoted(name)));
  }
  const std::vector<std::string> advertised = Texts(config.advertise_peer_urls);
  if (!std::ranges::is_permutation(self->second, advertised)) {
    return absl::InvalidArgumentError(fmt::format(
        "--initial-cluster gives {} the URLs {}, but --initial-advertise-peer-urls is {}; make "
        "them the same",
        Quoted(name), absl::StrJoin(self->second, ","), absl::StrJoin(advertised, ",")));
  }
  return absl::OkStatus();
}

absl::Status CheckSize(const UrlsByName& groups, const Config& config) {
  if (config.join_existing && groups.size() == 1) {
    return absl::InvalidArgumentError(
        "--initial-cluster-state=existing needs the other members in --initial-cluster, as "
        "`etcdctl member add` prints it");
  }
  if (!config.join_existing && groups.size() > raft::kMaxVoters) {
    return absl::InvalidArgumentError(
        fmt::format("--initial-cluster lists {} members, but a cluster has at most {} voters",
                    groups.size(), raft::kMaxVoters));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<InitialCluster> ReadInitialCluster(const Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const UrlsByName groups, Group(config.initial_cluster));
  QUORATE_RETURN_IF_ERROR(CheckSelf(groups, config));
  QUORATE_RETURN_IF_ERROR(CheckSize(groups, config));

  InitialCluster initial;
  for (const auto& [name, urls] : groups) {
    api::Member& voter = initial.voters.emplace_back();
    voter.set_id(HashToId(absl::StrJoin(urls, "") + config.initial_cluster_token));
    voter.set_role(api::Member::VOTER);
    voter.set_name(name);
    voter.mutable_peer_urls()->Assign(urls.begin(), urls.end());
    if (name == config.replica.name) initial.self = MemberId{voter.id()};
  }
  std::ranges::sort(initial.voters, {}, &api::Member::id);
  initial.cluster = DeriveClusterId(initial.voters);
  for (const auto& [name, url] : config.initial_cluster) {
    if (name != config.replica.name) initial.others.push_back(url);
  }
  return initial;
}

}  // namespace quorate::cli
