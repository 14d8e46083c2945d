// What the SRV records of --discovery-srv say about the members, as etcd reads them. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "member/cli/config/initial_cluster.h"

namespace quorate::cli {

struct SrvRecord {
  // Whether the record is of the service etcd-server-ssl.
  bool tls = false;
  uint16_t priority = 0;
  uint16_t weight = 0;
  uint16_t port = 0;
  // With no final dot.
  std::string target;
};

// The DNS name of the records for peer URLs with or without TLS.
std::string SrvName(const DiscoveryOptions& discovery, bool tls);

std::string UrlOf(const SrvRecord& record);

struct SrvPeers {
  std::vector<InitialPeer> peers;
  // The URLs whose host does not exist. etcd leaves them out, so the ids depend on that.
  std::vector<std::string> left_out;
};

// A record that leads to one of this member's advertised URLs gets its name, and the others get
// numbers. Unavailable means that `resolved` lacks an answer for a name.
absl::StatusOr<SrvPeers> PeersOfRecords(const Config& config, std::vector<SrvRecord> records,
                                        const net::HostAddresses& resolved);

}  // namespace quorate::cli
