#include "member/cli/discovery/srv_peers.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "member/common/base/quote.h"

namespace quorate::cli {
namespace {

bool IsAdvertised(const SrvRecord& record, const Config& config,
                  const net::HostAddresses& resolved) {
  return std::ranges::any_of(config.advertise_peer_urls, [&](const net::Url& own) {
    return net::CompareUrls({UrlOf(record)}, {own.text}, resolved) == net::Likeness::kSame;
  });
}

absl::Status NoAnswerFor(const std::string& name) {
  return absl::UnavailableError(
      fmt::format("--discovery-srv: DNS gives no address for {}; check the name and the DNS server",
                  Quoted(name)));
}

}  // namespace

std::string SrvName(const DiscoveryOptions& discovery, bool tls) {
  return fmt::format("_etcd-server{}{}{}._tcp.{}", tls ? "-ssl" : "",
                     discovery.srv_name.empty() ? "" : "-", discovery.srv_name,
                     discovery.srv_domain);
}

std::string UrlOf(const SrvRecord& record) {
  return (record.tls ? "https://" : "http://") + net::HostAndPort(record.target, record.port);
}

absl::StatusOr<SrvPeers> PeersOfRecords(const Config& config, std::vector<SrvRecord> records,
                                        const net::HostAddresses& resolved) {
  const std::vector<std::string> advertised = Texts(config.advertise_peer_urls);
  for (const std::string& name : net::NamesToResolve(advertised)) {
    if (!resolved.contains(name) || resolved.at(name).empty()) return NoAnswerFor(name);
  }
  // Go's order, but for its random choice by weight.
  std::ranges::sort(records, {}, [](const SrvRecord& record) {
    return std::tuple(!record.tls, record.priority, -record.weight, record.target, record.port);
  });
  SrvPeers found;
  // Each service counts from zero, so a member can have one URL from each.
  std::map<bool, int> next_number;
  for (const SrvRecord& record : records) {
    QUORATE_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(UrlOf(record)));
    if (!net::NamesToResolve({url.text}).empty()) {
      // Leaving this member out could make a second, smaller cluster.
      if (!resolved.contains(url.host)) return NoAnswerFor(url.host);
      if (resolved.at(url.host).empty()) {
        found.left_out.push_back(url.text);
        continue;
      }
    }
    SrvRecord other_scheme = record;
    other_scheme.tls = !record.tls;
    if (IsAdvertised(record, config, resolved)) {
      found.peers.push_back({config.replica.name, std::move(url)});
    } else if (!IsAdvertised(other_scheme, config, resolved)) {
      int& number = next_number[record.tls];
      if (std::to_string(number) == config.replica.name) ++number;
      found.peers.push_back({std::to_string(number++), std::move(url)});
    }
  }
  if (std::ranges::count(found.peers, config.replica.name, &InitialPeer::name) == 0) {
    return absl::NotFoundError(
        fmt::format("--discovery-srv: no SRV record of {} or {} leads to {}; add one, or correct "
                    "--initial-advertise-peer-urls",
                    Quoted(SrvName(config.discovery, true)),
                    Quoted(SrvName(config.discovery, false)), absl::StrJoin(advertised, ",")));
  }
  return found;
}

}  // namespace quorate::cli
