#include "member/cli/config/flags.h"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "member/cli/config/initial_cluster.h"
#include "tests/member/cli/parse.h"
#include "tests/support/matchers.h"

namespace quorate::cli {
namespace {

using enum absl::StatusCode;
using std::chrono::milliseconds;
using testing::ElementsAre;

absl::StatusOr<InitialCluster> Initial(const Arguments& arguments) {
  const Config config = Parse(arguments).value();
  QUORATE_ASSIGN_OR_RETURN(const std::vector<InitialPeer> peers, ListedPeers(config));
  return ReadInitialCluster(config, peers, {});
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
    more.insert(more.end(),
                {"--cert-file=c", "--key-file=k", "--listen-metrics-urls=https://localhost:1"});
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
      {{"--election-timeout=400"}, "at least 5 times"},
      {{"--log-level=loud"}, "debug, info"},
      {{"--initial-cluster-state=old"}, "new or existing"},
      {{"--initial-advertise-peer-urls=http://:1"}, "has no host"},
      {{"--listen-peer-urls=a:1\n2"}, "URL \"a:1\\n2\""},
      {{"--listen-client-urls=http://localhost:1"}, "needs --advertise-client-urls"},
      {{"--listen-metrics-urls=https://localhost:1"}, "needs --cert-file"},
      {{"--listen-peer-urls=https://localhost:1"}, "--peer-cert-file"},
      {{"--peer-cert-file=c", "--peer-key-file=k", "--listen-admin-urls=https://localhost:1"},
       "--peer-trusted-ca-file"},
      {{"--listen-admin-urls=http://localhost:1"}, "must be https"},
      {{"--listen-admin-urls=https://localhost:1"}, "--peer-trusted-ca-file"},
      {{"--await-bootstrap"}, "needs --listen-admin-urls"},
      {{"--listen-client-http-urls=https://localhost:1"}, "needs --cert-file"},
      {{"--experimental-name=a"}, "unknown flag"},
      {{"--corrupt-check-time=5"}, "with its unit"},
      {{"--corrupt-check-time=inf"}, "with its unit"},
      {{"--auto-compaction-retention=1d"}, "with its unit"},
      {{"--quota-backend-bytes=8GB"}, "whole number"},
      {{"--feature-gates=Magic=true"}, "\"Magic\" must be InitialCorruptCheck"},
      {{"--feature-gates=LeaseCheckpoint"}, "write LeaseCheckpoint=true"},
      {{"--auth-token=oauth"}, "write simple, or jwt"},
      {{"--auth-token=jwt,ttl=300"}, "with its unit"},
      {{"--cipher-suites=AES128-SHA"}, "not a supported cipher suite"},
      {{"--cipher-suites=TLS_RSA_WITH_NULL_SHA"}, "not a supported cipher suite"},
      {{"--tls-min-version=TLS1.1"}, "TLS1.2 or TLS1.3"},
      {{"--peer-auto-tls", "--listen-admin-urls=https://localhost:1"}, "verifies nobody"},
  };
  for (const auto& [arguments, fault] : cases) {
    EXPECT_THAT(Parse(arguments), Fails(kInvalidArgument, fault)) << arguments[0];
  }
}

TEST(Flags, ForTlsMustFitTogetherOnlyIfAUrlIsHttps) {
  constexpr std::string_view kClients = "--listen-metrics-urls=https://localhost:1";
  constexpr std::string_view kPeers = "--listen-peer-urls=https://localhost:1";
  const std::pair<Arguments, const char*> cases[] = {
      {{"--cert-file=c", kClients}, "given together"},
      {{"--auto-tls", "--client-cert-auth", kClients}, "need --trusted-ca-file"},
      {{"--trusted-ca-file=ca", kClients}, "needs --cert-file"},
      {{"--auto-tls", "--trusted-ca-file=ca", "--client-cert-auth", "--client-cert-optional",
        kClients},
       "contradict"},
      {{"--auto-tls", "--client-crl-file=l", kClients}, "need --trusted-ca-file"},
      {{"--auto-tls", "--client-cert-allowed-hostname=a", kClients}, "need --trusted-ca-file"},
      {{"--auto-tls", "--tls-min-version=TLS1.3", "--tls-max-version=TLS1.2", kClients},
       "is below"},
      {{"--auto-tls", "--cipher-suites=TLS_AES_128_GCM_SHA256", "--tls-max-version=TLS1.2",
        kClients},
       "is below"},
      {{"--peer-cert-file=c", kPeers}, "--peer-key-file"},
      {{"--peer-crl-file=l", kPeers}, "--peer-trusted-ca-file"},
      {{"--peer-cert-allowed-cn=a", kPeers}, "--peer-trusted-ca-file"},
      {{"--peer-cert-allowed-cn=a", "--peer-cert-allowed-hostname=b", kPeers},
       "exclude each other"},
      {{"--peer-client-cert-file=c", kPeers}, "given together"},
      {{"--peer-auto-tls", "--peer-client-cert-auth", kPeers}, "verifies nobody"},
  };
  for (const auto& [arguments, fault] : cases) {
    EXPECT_THAT(Parse(arguments), Fails(kInvalidArgument, fault));
    const Config plain = Parse({arguments.begin(), arguments.end() - 1}).value();
    EXPECT_FALSE(plain.client_tls.enabled() || plain.peer_tls.enabled()) << fault;
    EXPECT_THAT(NoticedNames(plain), ElementsAre(testing::EndsWith("-urls"))) << fault;
  }
}

TEST(Flags, TakeGosIntegers) {
  for (const std::string text : {"4096", "+4096", "4_096", "0x1000", "0X_10_00", "0o10000",
                                 "010000", "0_10000", "0b1000000000000"}) {
    EXPECT_EQ(Parse({"--max-txn-ops=" + text}).value().replica.max_txn_ops, 4096) << text;
    EXPECT_EQ(Parse({"--election-timeout=" + text}).value().replica.election_timeout,
              milliseconds(4096))
        << text;
  }
  for (const std::string text :
       {"", "_1", "1_", "1__0", "0x", "08", "0b2", "--1", "-1", "0x-1", "18446744073709551616"}) {
    EXPECT_THAT(Parse({"--max-txn-ops=" + text}), Fails(kInvalidArgument, "--max-txn-ops")) << text;
  }
  EXPECT_EQ(Parse({"--max-txn-ops=18446744073709551615"}).value().replica.max_txn_ops, INT32_MAX);
  EXPECT_EQ(Parse({"--auto-compaction-retention=010"}).value().replica.auto_compaction.keep_time,
            std::chrono::hours(10));
}

TEST(Flags, WithAnOddValueThatEtcdTakesGiveANotice) {
  const auto options = [](const Arguments& arguments) {
    const Config config = Parse(arguments).value();
    EXPECT_EQ(config.warnings.size(), 1) << arguments[0];
    return config.replica;
  };
  EXPECT_EQ(options({"--bcrypt-cost=3"}).bcrypt_cost, 10);
  EXPECT_EQ(options({"--max-learners=100"}).max_learners, 32);
  EXPECT_EQ(options({"--corrupt-check-time=5\u00b5s"}).hash_check_interval,
            std::chrono::minutes(1));
  EXPECT_EQ(options({"--auto-compaction-retention=-5m"}).auto_compaction.keep_time, Duration{});
  EXPECT_EQ(options({"--auto-compaction-retention=1s", "--auto-compaction-mode=revision"})
                .auto_compaction.keep_revisions,
            1'000'000'000);
  EXPECT_THAT(NoticedNames(Parse({"--auth-token=jwt,key=a"}).value()), ElementsAre("--auth-token"));
}

TEST(Flags, ConfigureLogRotation) {
  const auto rotation = [](const std::string& json) {
    return Parse(
        {"--enable-log-rotation", "--log-outputs=a.log", "--log-rotation-config-json=" + json});
  };
  const LogRotation set =
      *rotation(
           R"({"MaxSize":2,"maxage":3,"maxbackups":4,"localtime":true,"compress":true,"x":[]})")
           .value()
           .log_rotation;
  EXPECT_EQ(set.max_bytes, 2 << 20);
  EXPECT_EQ(set.max_age.count(), 3);
  EXPECT_EQ(set.max_backups, 4);
  EXPECT_TRUE(set.local_time && set.compress);
  EXPECT_EQ(rotation(R"({"maxsize":0})").value().log_rotation->max_bytes, 100 << 20);
  EXPECT_THAT(rotation(R"({"maxsize":"1"})"), Fails(kInvalidArgument, "maxsize must be"));
  EXPECT_THAT(rotation("{maxsize:1}"), Fails(kInvalidArgument, "must be a JSON object"));
  EXPECT_FALSE(Parse({"--log-rotation-config-json=unread"}).value().log_rotation);
}

TEST(Flags, SetTheReplicasOptions) {
  using std::chrono::minutes;
  const auto options = [](const Arguments& arguments) { return Parse(arguments).value().replica; };
  EXPECT_EQ(options({}).quota_bytes, int64_t{2} << 30);
  EXPECT_EQ(options({"--quota-backend-bytes=8589934592"}).quota_bytes, int64_t{8} << 30);
  EXPECT_EQ(options({"--quota-backend-bytes=-1"}).quota_bytes, -1);
  EXPECT_EQ(options({}).auto_compaction.keep_time, minutes(0));
  EXPECT_EQ(options({"--auto-compaction-retention=2"}).auto_compaction.keep_time, minutes(120));
  EXPECT_EQ(options({"--auto-compaction-retention=1h30m"}).auto_compaction.keep_time, minutes(90));
  const replica::AutoCompaction by_revision =
      options({"--auto-compaction-retention=2", "--auto-compaction-mode=revision"}).auto_compaction;
  EXPECT_EQ(by_revision.keep_revisions, 2);
  EXPECT_EQ(by_revision.keep_time, minutes(0));
  EXPECT_EQ(options({"--experimental-corrupt-check-time=3m"}).hash_check_interval, minutes(3));
  EXPECT_EQ(options({"--corrupt-check-time=0s"}).hash_check_interval, minutes(1));
  EXPECT_EQ(options({"--watch-progress-notify-interval=1ms"}).watch_progress_interval,
            milliseconds(100));
  EXPECT_EQ(options({"--auth-token-ttl=10m"}).token_ttl, minutes(10));
  EXPECT_EQ(options({"--election-timeout=2.5s"}).election_timeout, milliseconds(2500));
  EXPECT_TRUE(options({"--force-new-cluster"}).force_new_cluster);
}

TEST(Flags, ChooseTheKindOfToken) {
  EXPECT_FALSE(Parse({"--auth-token=simple"})->jwt);
  const service::JwtOptions jwt =
      Parse({"--auth-token=jwt,priv-key=a=b,pub-key=c,sign-method=ES256,ttl=10m"})->jwt.value();
  EXPECT_EQ(jwt.private_key_file, "a=b");
  EXPECT_EQ(jwt.public_key_file, "c");
  EXPECT_EQ(jwt.method, "ES256");
  EXPECT_EQ(jwt.ttl, std::chrono::minutes(10));
}

TEST(Flags, IgnoredOnesGiveOneNoticeEach) {
  const Config config = Parse({"--max-wals=1", "--max-wals", "2", "--enable-pprof",
                               "--experimental-compaction-batch-limit=9",
                               "--feature-gates=InitialCorruptCheck=true,LeaseCheckpoint=false"})
                            .value();
  EXPECT_THAT(NoticedNames(config),
              testing::UnorderedElementsAre("--max-wals", "--enable-pprof",
                                            "--compaction-batch-limit", "--feature-gates"));
  EXPECT_THAT(Parse({})->warnings, testing::IsEmpty());
}

TEST(Flags, TheTracingFlagsAreCheckedOnlyIfTracingIsOn) {
  for (const std::string_view bad :
       {"--distributed-tracing-sampling-rate=1000001", "--distributed-tracing-address=a b:c"}) {
    EXPECT_OK(Parse({bad}));
    EXPECT_THAT(Parse({bad, "--experimental-enable-distributed-tracing"}),
                Fails(kInvalidArgument, bad.substr(0, bad.find('='))));
  }
}

TEST(Flags, UnsupportedOnesAreRefusedUnlessOff) {
  for (const std::string_view flag : {"--proxy=on", "--enable-v2=true"}) {
    EXPECT_THAT(Parse({flag}), Fails(kInvalidArgument, flag.substr(0, flag.find('='))));
    EXPECT_THAT(Parse({flag}), Fails(kInvalidArgument, "not supported"));
  }
  EXPECT_OK(Parse({"--proxy=off", "--enable-v2=false"}));
}

TEST(Flags, AreAllInTheManual) {
  std::stringstream manual;
  for (const char* page : {"docs/member.md", "docs/standby.md", "docs/storage.md"})
    manual << std::ifstream(page).rdbuf();
  for (const std::span<const Flag> table : {AllFlags(), UnsupportedFlags()}) {
    for (const Flag& flag : table) {
      EXPECT_NE(manual.str().find(fmt::format("`--{}`", flag.name)), std::string::npos)
          << flag.name;
      EXPECT_EQ(FindFlag(flag.name), &flag) << flag.name << " is listed twice";
    }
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

TEST(InitialCluster, MayHaveSpacesBeforeItsNames) {
  for (const char* name : {"--name=b", "--name= b"}) {
    const auto initial = Initial({name, "--initial-cluster=a=http://a:1, b=http://localhost:2380"});
    EXPECT_EQ(Raw(initial.value().self), 0x8e9e05c52164694d);
  }
}

TEST(InitialCluster, SaysWhatIsWrong) {
  const std::pair<Arguments, const char*> cases[] = {
      {{"--initial-cluster=a=http://a:1"}, "has no member \"default\""},
      {{"--initial-cluster=default=http://a:1"}, "make them the same"},
      {{"--initial-cluster=default=http://a:1,b=http://a:1"}, "lists http://a:1 twice"},
      {{"--initial-cluster-state=existing"}, "needs the other members"},
      {{"--initial-cluster=http://a:1"}, "NAME=URL"},
      {{"--discovery-token=a"}, "given together"},
      {{"--discovery-srv=a", "--discovery-endpoints=a:1"}, "exclude each other"},
      {{"--discovery-token=a", "--discovery-endpoints=a:1", "--initial-cluster-state=existing"},
       "only starts a new cluster"},
  };
  for (const auto& [arguments, fault] : cases) {
    EXPECT_THAT(Initial(arguments), Fails(kInvalidArgument, fault)) << arguments[0];
  }
}

}  // namespace
}  // namespace quorate::cli
