#include "member/cli/discovery/dns.h"

#include <arpa/nameser.h>
#include <netdb.h>
#include <resolv.h>

#include <array>
#include <thread>

#include "member/cli/discovery/srv_peers.h"
#include "member/common/base/quote.h"
#include "member/common/net/address.h"

// A macro of arpa/nameser.h. It would break event.pb.h in the files that are compiled with this
// one.
#undef DELETE

namespace quorate::cli {
namespace {

constexpr Duration kResolvePause = std::chrono::seconds(1);

// Empty if DNS says that there are none.
absl::StatusOr<std::vector<SrvRecord>> LookUpSrv(const DiscoveryOptions& discovery, bool tls) {
  const std::string name = SrvName(discovery, tls);
  const auto failure = [&name](std::string_view cause) {
    return absl::UnavailableError(fmt::format(
        "--discovery-srv: cannot look up {}: {}; check the DNS server", Quoted(name), cause));
  };
  std::vector<unsigned char> answer(NS_MAXMSG);
  std::vector<SrvRecord> records;
  const int size = res_search(name.c_str(), ns_c_in, ns_t_srv, answer.data(), NS_MAXMSG);
  if (size < 0 && (h_errno == HOST_NOT_FOUND || h_errno == NO_DATA)) return records;
  if (size < 0) return failure(hstrerror(h_errno));
  ns_msg message;
  if (ns_initparse(answer.data(), size, &message) != 0) return failure("the answer is malformed");
  for (int i = 0; i < ns_msg_count(message, ns_s_an); ++i) {
    ns_rr record;
    if (ns_parserr(&message, ns_s_an, i, &record) != 0) return failure("the answer is malformed");
    if (ns_rr_type(record) != ns_t_srv) continue;
    // Three numbers of 16 bits, and then the target.
    const unsigned char* data = ns_rr_rdata(record);
    std::array<char, NS_MAXDNAME> target{};
    if (ns_rr_rdlen(record) <= 6 || dn_expand(ns_msg_base(message), ns_msg_end(message), data + 6,
                                              target.data(), target.size()) < 0) {
      return failure("a record is malformed");
    }
    // The target "." says that there is no such service.
    if (target[0] == '\0') continue;
    const auto number = [data](int at) { return static_cast<uint16_t>(ns_get16(data + at)); };
    records.push_back({tls, number(0), number(2), number(4), target.data()});
  }
  return records;
}

// As in etcd, it is enough if one of the two services has records.
absl::StatusOr<std::vector<SrvRecord>> LookUpBothServices(const DiscoveryOptions& discovery) {
  std::vector<SrvRecord> records;
  absl::Status failure;
  for (const bool tls : {true, false}) {
    const absl::StatusOr<std::vector<SrvRecord>> found = LookUpSrv(discovery, tls);
    failure.Update(found.status());
    if (found.ok()) records.insert(records.end(), found->begin(), found->end());
  }
  if (records.empty() && !failure.ok()) return failure;
  return records;
}

absl::StatusOr<ResolvedCluster> ResolveBySrv(const Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const auto records, LookUpBothServices(config.discovery));
  std::vector<std::string> urls = Texts(config.advertise_peer_urls);
  for (const SrvRecord& record : records) urls.push_back(UrlOf(record));
  const net::HostAddresses resolved = net::LookUpNames(net::NamesToResolve(urls));
  QUORATE_ASSIGN_OR_RETURN(SrvPeers found, PeersOfRecords(config, records, resolved));
  QUORATE_ASSIGN_OR_RETURN(InitialCluster initial,
                           ReadInitialCluster(config, found.peers, resolved));
  return ResolvedCluster{std::move(initial), std::move(found.left_out)};
}

absl::StatusOr<ResolvedCluster> ResolveOwnUrls(const Config& config,
                                               const std::vector<InitialPeer>& peers) {
  absl::StatusOr<InitialCluster> initial = ReadInitialCluster(config, peers, {});
  if (absl::IsUnavailable(initial.status())) {
    std::vector<std::string> urls = Texts(config.advertise_peer_urls);
    for (const auto& [name, url] : peers) {
      if (name == config.replica.name) urls.push_back(url.text);
    }
    initial = ReadInitialCluster(config, peers, net::LookUpNames(net::NamesToResolve(urls)));
  }
  if (!initial.ok()) return initial.status();
  return ResolvedCluster{*std::move(initial), {}};
}

}  // namespace

absl::StatusOr<ResolvedCluster> ResolveCluster(const Config& config,
                                               const std::vector<InitialPeer>& peers) {
  const Instant deadline = Instant::clock::now() + net::kResolvePatience;
  while (true) {
    absl::StatusOr<ResolvedCluster> found =
        config.discovery.srv_domain.empty() ? ResolveOwnUrls(config, peers) : ResolveBySrv(config);
    if (!absl::IsUnavailable(found.status()) || Instant::clock::now() >= deadline) return found;
    std::this_thread::sleep_for(kResolvePause);
  }
}

absl::StatusOr<InitialCluster> ResolveListedCluster(const Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<InitialPeer> peers, ListedPeers(config));
  QUORATE_ASSIGN_OR_RETURN(ResolvedCluster found, ResolveCluster(config, peers));
  return std::move(found.initial);
}

}  // namespace quorate::cli
