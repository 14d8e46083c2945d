#include <gmock/gmock.h>

#include "member/cli/discovery/registry.h"
#include "member/cli/discovery/srv_peers.h"
#include "tests/member/cli/parse.h"
#include "tests/support/matchers.h"

namespace quorate::cli {
namespace {

using enum absl::StatusCode;
using testing::ElementsAre;

std::vector<std::string> EntriesOf(const std::vector<InitialPeer>& peers) {
  std::vector<std::string> entries;
  for (const auto& [name, url] : peers) entries.push_back(name + "=" + url.text);
  return entries;
}

TEST(SrvRecords, NameThisMemberAndNumberTheOthers) {
  const Config config =
      Parse({"--name=0", "--initial-advertise-peer-urls=http://10.0.0.1:1", "--discovery-srv=d"})
          .value();
  net::HostAddresses resolved = {
      {"a", {"10.0.0.1"}}, {"b", {"10.0.0.2"}}, {"c", {"10.0.0.3"}}, {"gone", {}}};
  const std::vector<SrvRecord> records = {{false, 2, 0, 1, "b"},
                                          {false, 1, 0, 1, "c"},
                                          {false, 0, 0, 1, "gone"},
                                          {true, 0, 0, 1, "a"},
                                          {false, 0, 0, 1, "a"}};
  const SrvPeers found = PeersOfRecords(config, records, resolved).value();
  EXPECT_THAT(EntriesOf(found.peers), ElementsAre("0=http://a:1", "1=http://c:1", "2=http://b:1"));
  EXPECT_THAT(found.left_out, ElementsAre("http://gone:1"));

  EXPECT_THAT(PeersOfRecords(config, {records[0]}, resolved), Fails(kNotFound, "no SRV record"));
  resolved.erase("b");
  EXPECT_THAT(PeersOfRecords(config, records, resolved), Fails(kUnavailable, "\"b\""));
}

etcdserverpb::RangeResponse Holding(const std::vector<std::pair<std::string, std::string>>& keys) {
  etcdserverpb::RangeResponse response;
  for (const auto& [key, value] : keys) {
    auto& added = *response.add_kvs();
    added.set_key(key);
    added.set_value(value);
  }
  return response;
}

TEST(Registry, TakesTheMembersWhoCameFirst) {
  const Registry registry(
      Parse({"--discovery-endpoints=a:1", "--discovery-token=etcd-cluster"}).value());
  const std::pair own(registry.Registration().key(), registry.Registration().value());
  EXPECT_EQ(own.first, "/_etcd/registry/etcd-cluster/members/8e9e05c52164694d");
  const auto two = Holding({{"size", "2"}});
  const std::pair<std::string, std::string> b("b", "b=http://b:1");
  const std::pair<std::string, std::string> c("c", "c=http://c:1");

  EXPECT_FALSE(registry.Read(two, Holding({own, {"x", "junk"}})).value());
  EXPECT_THAT(EntriesOf(registry.Read(two, Holding({b, own, c})).value().value()),
              ElementsAre("b=http://b:1", "default=http://localhost:2380"));
  EXPECT_THAT(registry.Read(two, Holding({b, c, own})), Fails(kFailedPrecondition, "is full"));
  EXPECT_THAT(registry.Read(two, Holding({own, {"x", "x=junk"}})), Fails(kInvalidArgument, "URL"));
  EXPECT_THAT(registry.Read(Holding({{"size", "0"}}), {}), Fails(kInvalidArgument, "from 1 to 9"));
  EXPECT_THAT(registry.Read({}, {}), Fails(kNotFound, "_config/size"));
}

TEST(Flags, AdvertiseTheDefaultHostInPlaceOfLocalhost) {
  const auto advertised = [](Arguments arguments) {
    arguments.emplace_back("--listen-peer-urls=http://0.0.0.0:7");
    return Texts(
        Configure(ReadSettings(arguments, {}).value(), {}, "10.0.0.1").value().advertise_peer_urls);
  };
  EXPECT_THAT(advertised({}), ElementsAre("http://10.0.0.1:7"));
  EXPECT_THAT(advertised({"--initial-advertise-peer-urls=http://a:1"}), ElementsAre("http://a:1"));
  EXPECT_THAT(advertised({"--name=a", "--initial-cluster=a=http://localhost:2380"}),
              ElementsAre("http://localhost:2380"));
}

}  // namespace
}  // namespace quorate::cli
