#include "member/cli/config/initial_cluster.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <map>
#include <set>

#include "member/common/base/quote.h"
#include "member/common/flags/values.h"
#include "member/raft/membership.h"

namespace quorate::cli {
namespace {

using UrlsByName = std::map<std::string, std::vector<std::string>>;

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

// Where the list of members comes from, for a message.
const char* SourceOfPeers(const Config& config) {
  if (!config.discovery.srv_domain.empty()) return "--discovery-srv";
  return config.discovery.endpoints.empty() ? "--initial-cluster" : "the discovery service";
}

absl::StatusOr<UrlsByName> Group(const std::vector<InitialPeer>& peers, const Config& config) {
  UrlsByName groups;
  std::set<std::string> seen;
  for (const auto& [name, url] : peers) {
    if (!seen.insert(url.text).second) {
      return absl::InvalidArgumentError(fmt::format(
          "{} lists {} twice; give each member its own URL", SourceOfPeers(config), url.text));
    }
    groups[name].push_back(url.text);
  }
  for (auto& [name, urls] : groups) std::ranges::sort(urls);
  return groups;
}

absl::Status CheckAdvertisedAs(const std::vector<std::string>& listed, const Config& config,
                               const net::HostAddresses& resolved) {
  const std::vector<std::string> advertised = Texts(config.advertise_peer_urls);
  const net::Likeness likeness = net::CompareUrls(listed, advertised, resolved);
  if (likeness == net::Likeness::kSame) return absl::OkStatus();
  const bool unknown = likeness == net::Likeness::kUnknown;
  return {unknown ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
          fmt::format("{} gives {} the URLs {}, but --initial-advertise-peer-urls is {}{}; make "
                      "them the same",
                      SourceOfPeers(config), Quoted(config.replica.name),
                      absl::StrJoin(listed, ","), absl::StrJoin(advertised, ","),
                      unknown ? ", and a name among them does not resolve" : "")};
}

// The first thing that is wrong with the discovery flags, or null.
const char* DiscoveryError(const Config& config) {
  const DiscoveryOptions& discovery = config.discovery;
  if (!discovery.v2_url.empty()) {
    return "--discovery is not supported, as in etcd 3.7; use --initial-cluster, --discovery-srv "
           "or --discovery-endpoints";
  }
  const bool service = !discovery.endpoints.empty();
  if (!config.initial_cluster.empty() + !discovery.srv_domain.empty() + service > 1) {
    return "--initial-cluster, --discovery-srv and --discovery-endpoints exclude each other; keep "
           "one";
  }
  if (service == discovery.token.empty()) {
    return "--discovery-endpoints and --discovery-token must be given together";
  }
  if (service && config.join_existing) {
    return "--discovery-endpoints only starts a new cluster; to join one, use --initial-cluster";
  }
  return nullptr;
}

absl::Status CheckSize(const UrlsByName& groups, const Config& config) {
  if (config.join_existing && groups.size() == 1) {
    return absl::InvalidArgumentError(fmt::format(
        "--initial-cluster-state=existing needs the other members in {}, as `etcdctl member add` "
        "prints them",
        SourceOfPeers(config)));
  }
  if (!config.join_existing && groups.size() > raft::kMaxVoters) {
    return absl::InvalidArgumentError(
        fmt::format("{} lists {} members, but a cluster has at most {} voters",
                    SourceOfPeers(config), groups.size(), raft::kMaxVoters));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<InitialPeer>> ParsePeers(std::string_view text) {
  std::vector<InitialPeer> peers;
  for (const std::string& item : flags::List(text)) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(
          fmt::format("{} must be written as NAME=URL", Quoted(item)));
    }
    const std::string written = item.substr(equals + 1);
    QUORATE_ASSIGN_OR_RETURN(net::Url url,
                             net::Url::Parse(StdView(absl::StripAsciiWhitespace(written))));
    peers.push_back({item.substr(0, equals), std::move(url)});
  }
  return peers;
}

absl::StatusOr<std::vector<InitialPeer>> ListedPeers(const Config& config) {
  if (const char* error = DiscoveryError(config)) return absl::InvalidArgumentError(error);
  absl::StatusOr<std::vector<InitialPeer>> peers = ParsePeers(config.initial_cluster);
  if (!peers.ok()) return flags::About("--initial-cluster", peers.status());
  // The list has lost the spaces before its names, which in etcd are part of them.
  for (InitialPeer& peer : *peers) {
    const std::string& own = config.replica.name;
    if (peer.name == absl::StripLeadingAsciiWhitespace(own)) peer.name = own;
  }
  if (peers->empty()) {
    for (const net::Url& url : config.advertise_peer_urls) {
      peers->push_back({config.replica.name, url});
    }
  }
  return peers;
}

absl::Status CheckInitialCluster(const Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<InitialPeer> peers, ListedPeers(config));
  if (config.discovery.enabled()) return absl::OkStatus();
  const absl::Status status = ReadInitialCluster(config, peers, {}).status();
  return absl::IsUnavailable(status) ? absl::OkStatus() : status;
}

MemberId DeriveMemberId(std::vector<std::string> peer_urls, std::string_view token) {
  std::ranges::sort(peer_urls);
  return MemberId{HashToId(absl::StrJoin(peer_urls, "").append(token))};
}

absl::StatusOr<InitialCluster> ReadInitialCluster(const Config& config,
                                                  const std::vector<InitialPeer>& peers,
                                                  const net::HostAddresses& resolved) {
  QUORATE_ASSIGN_OR_RETURN(const UrlsByName groups, Group(peers, config));
  const auto self = groups.find(config.replica.name);
  if (self == groups.end()) {
    return absl::InvalidArgumentError(fmt::format("{} has no member {}; add it, or correct --name",
                                                  SourceOfPeers(config),
                                                  Quoted(config.replica.name)));
  }
  QUORATE_RETURN_IF_ERROR(CheckSize(groups, config));
  // A member that joins has the URLs with which it was added, whatever it advertises.
  if (!config.join_existing) {
    QUORATE_RETURN_IF_ERROR(CheckAdvertisedAs(self->second, config, resolved));
  }

  const std::string& token =
      config.discovery.endpoints.empty() ? config.initial_cluster_token : config.discovery.token;
  InitialCluster initial{.own_urls = self->second};
  for (const auto& [name, urls] : groups) {
    api::Member& voter = initial.voters.emplace_back();
    voter.set_id(Raw(DeriveMemberId(urls, token)));
    voter.set_role(api::Member::VOTER);
    voter.set_name(name);
    voter.mutable_peer_urls()->Assign(urls.begin(), urls.end());
    if (name == config.replica.name) initial.self = MemberId{voter.id()};
  }
  std::ranges::sort(initial.voters, {}, &api::Member::id);
  initial.cluster = DeriveClusterId(initial.voters);
  for (const auto& [name, url] : peers) {
    if (name != config.replica.name) initial.others.push_back(url);
  }
  return initial;
}

}  // namespace quorate::cli
