#include "member/cli/flags.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "member/cli/configure.h"
#include "member/cli/initial_cluster.h"
#include "tests/support/matchers.h"

namespace quorate::cli {
namespace {

using enum absl::StatusCode;
using Arguments = std::vector<std::string_view>;
using std::chrono::milliseconds;
using testing::ElementsAre;

absl::StatusOr<Config> Parse(const Arguments& arguments) {
  QUORATE_ASSIGN_OR_RETURN(const Settings settings, ReadCommandLine(arguments));
  return Configure(settings);
}

absl::StatusOr<InitialCluster> Initial(const Arguments& arguments) {
  return ReadInitialCluster(Parse(arguments).value());
}

TEST(Flags, NoneGiveOneMemberOnLocalhost) {
  const Config config = Parse({}).value();
  EXPECT_EQ(config.replica.data_dir, "default.etcd");
  EXPECT_THAT(Texts(config.listen_client_urls), ElementsAre("http://localhost:2379"));
  EXPECT_THAT(config.replica.client_urls, ElementsAre("http://localhost:2379"));
  EXPECT_THAT(Texts(config.listen_peer_urls), ElementsAre("http://localhost:2380"));
  const replica::Options defaults;
  EXPECT_EQ(config.replica.election_timeout, defaults.election_timeout);
  EXPECT_EQ(config.replica.token_ttl, defaults.token_ttl);
  EXPECT_EQ(config.replica.max_request_bytes, defaults.max_request_bytes);
}

TEST(Flags, HaveGosSyntax) {
  const Config config =
      Parse({"-name", "first", "--name=a=b", "-data-dir", "--odd", "-heartbeat-interval=20",
             "--await-bootstrap=false", "--listen-peer-urls", "http://[::1]:1, http://b:2\r"})
          .value();
  EXPECT_EQ(config.replica.name, "a=b");
  EXPECT_EQ(config.replica.data_dir, "--odd");
  EXPECT_EQ(config.replica.heartbeat_interval, milliseconds(20));
  EXPECT_FALSE(config.await_bootstrap);
  EXPECT_THAT(Texts(config.listen_peer_urls), ElementsAre("http://[::1]:1", "http://b:2"));
  EXPECT_TRUE(Parse({"-h"})->show_help);
}

TEST(Flags, DecideWhetherClientsNeedCertificates) {
  const auto policy = [](Arguments more) {
    more.insert(more.end(), {"--cert-file=c", "--key-file=k"});
    return Parse(more).value().client_tls.client_certificates;
  };
  using enum net::ClientCertificates;
  EXPECT_EQ(policy({}), kIgnored);
  EXPECT_EQ(policy({"--trusted-ca-file=ca"}), kRequired);
  EXPECT_EQ(policy({"--trusted-ca-file=ca", "--client-cert-auth=false"}), kRequired);
  EXPECT_EQ(policy({"--trusted-ca-file=ca", "--client-cert-optional"}), kOptional);
}

TEST(Flags, SayWhatIsWrong) {
  const std::pair<Arguments, const char*> cases[] = {
      {{"--nmae=a"}, "unknown flag \"--nmae\""},
      {{"start"}, "unexpected argument \"start\""},
      {{"--client-cert-auth", "true"}, "unexpected argument \"true\""},
      {{"--name"}, "--name needs a value"},
      {{"--name="}, "--name must be"},
      {{"--name=\xff"}, "--name must be"},
      {{"--version=maybe"}, "true or false"},
      {{"--snapshot-count=1e3"}, "--snapshot-count: \"1e3\" must be a whole number"},
      {{"--bcrypt-cost=3"}, "from 4 to 31"},
      {{"--election-timeout=400"}, "at least 5 times"},
      {{"--log-level=loud"}, "debug, info"},
      {{"--initial-cluster-state=old"}, "new or existing"},
      {{"--initial-cluster=http://a:1"}, "NAME=URL"},
      {{"--listen-peer-urls="}, "at least one URL"},
      {{"--listen-peer-urls=a:1\n2"}, "URL \"a:1\\n2\""},
      {{"--listen-client-urls=http://localhost:1"}, "needs --advertise-client-urls"},
      {{"--listen-metrics-urls=https://localhost:1"}, "needs --cert-file"},
      {{"--cert-file=c"}, "given together"},
      {{"--client-cert-auth"}, "need --trusted-ca-file"},
      {{"--trusted-ca-file=ca"}, "needs --cert-file"},
      {{"--trusted-ca-file=ca", "--client-cert-auth", "--client-cert-optional"}, "contradict"},
      {{"--listen-peer-urls=https://localhost:1"}, "--peer-cert-file"},
      {{"--peer-cert-file=c", "--peer-key-file=k"}, "--peer-trusted-ca-file"},
      {{"--listen-admin-urls=http://localhost:1"}, "must be https"},
      {{"--listen-admin-urls=https://localhost:1"}, "--peer-trusted-ca-file"},
      {{"--await-bootstrap"}, "needs --listen-admin-urls"},
  };
  for (const auto& [arguments, fault] : cases) {
    EXPECT_THAT(Parse(arguments), Fails(kInvalidArgument, fault)) << arguments[0];
  }
}

TEST(Flags, AreAllInTheManual) {
  std::stringstream manual;
  manual << std::ifstream("docs/member.md").rdbuf();
  for (const Flag& flag : AllFlags()) {
    EXPECT_NE(manual.str().find(fmt::format("`--{}`", flag.name)), std::string::npos) << flag.name;
  }
}

TEST(InitialCluster, HasTheIdsOfEtcdWithoutFlags) {
  const InitialCluster initial = Initial({}).value();
  EXPECT_EQ(Raw(initial.self), 0x8e9e05c52164694d);
  EXPECT_EQ(Raw(initial.cluster), 0xcdf818194e3a8c32);
}

TEST(InitialCluster, IsTheSameForEveryMemberInAnyOrder) {
  const InitialCluster a =
      Initial({"--name=a", "--initial-advertise-peer-urls=http://a:2,http://a:1",
               "--initial-cluster=a=http://a:1,b=http://b:1,a=http://a:2"})
          .value();
  const InitialCluster b = Initial({"--name=b", "--initial-advertise-peer-urls=http://b:1",
                                    "--initial-cluster=b=http://b:1,a=http://a:2,a=http://a:1"})
                               .value();
  EXPECT_EQ(a.cluster, b.cluster);
  EXPECT_NE(a.self, b.self);
  ASSERT_EQ(a.voters.size(), 2);
  EXPECT_EQ(a.voters[0].DebugString(), b.voters[0].DebugString());
  EXPECT_EQ(a.voters[1].DebugString(), b.voters[1].DebugString());
  EXPECT_THAT(Texts(a.others), ElementsAre("http://b:1"));
}

TEST(InitialCluster, SaysWhatIsWrong) {
  const std::pair<Arguments, const char*> cases[] = {
      {{"--initial-cluster=a=http://a:1"}, "has no member \"default\""},
      {{"--initial-cluster=default=http://a:1"}, "make them the same"},
      {{"--initial-cluster=default=http://a:1,b=http://a:1"}, "lists http://a:1 twice"},
      {{"--initial-cluster-state=existing"}, "needs the other members"},
  };
  for (const auto& [arguments, fault] : cases) {
    EXPECT_THAT(Initial(arguments), Fails(kInvalidArgument, fault)) << arguments[0];
  }
}

}  // namespace
}  // namespace quorate::cli
