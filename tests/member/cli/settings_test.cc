#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <fstream>

#include "tests/member/cli/parse.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::cli {
namespace {

using enum absl::StatusCode;
using std::chrono::minutes;
using testing::ElementsAre;
using testing::EndsWith;

TEST(Variables, SetFlags) {
  const Config config = Parse({"--name=a"}, {"ETCD_DATA_DIR=/a=b\r", "ETCD_NAME=", "NAME=c",
                                             "ETCD_EXPERIMENTAL_CORRUPT_CHECK_TIME=2m"})
                            .value();
  EXPECT_EQ(config.replica.name, "a");
  EXPECT_EQ(config.replica.data_dir, "/a=b");
  EXPECT_EQ(config.replica.hash_check_interval, minutes(2));
  EXPECT_THAT(config.warnings, testing::IsEmpty());
}

TEST(Variables, AndFlagsAreTakenAsTheyWereTyped) {
  for (const std::string value : {"/a\n", "/a\r", "\xEF\xBB\xBF/a\r\n"}) {
    EXPECT_EQ(Parse({}, {"ETCD_DATA_DIR=" + value}).value().replica.data_dir, "/a");
    EXPECT_EQ(Parse({"--data-dir=" + value}).value().replica.data_dir, "/a");
    EXPECT_EQ(Parse({"--data-dir", value}).value().replica.data_dir, "/a");
  }
  EXPECT_TRUE(Parse({"--force-new-cluster\r"}).value().replica.force_new_cluster);
}

TEST(Variables, AreNamedInErrors) {
  EXPECT_THAT(Parse({"--name=a"}, {"ETCD_NAME=a"}),
              Fails(kInvalidArgument, "--name and ETCD_NAME are both set"));
  EXPECT_THAT(Parse({}, {"ETCD_BCRYPT_COST=high"}), Fails(kInvalidArgument, "ETCD_BCRYPT_COST: "));
  EXPECT_THAT(Parse({}, {"ETCD_PROXY=on"}), Fails(kInvalidArgument, "ETCD_PROXY: not supported"));
  EXPECT_TRUE(Parse({"--version"}, {"ETCD_BCRYPT_COST=high"})->show_version);
}

TEST(Variables, CountUnlessTheVersionIsAskedFor) {
  EXPECT_EQ(Parse({"--version=false"}, {"ETCD_DATA_DIR=/a"}).value().replica.data_dir, "/a");
}

TEST(Variables, WithAFlagsOldNameGiveWay) {
  const auto interval = [](const Arguments& arguments, const Arguments& environment) {
    return Parse(arguments, environment).value().replica.hash_check_interval;
  };
  constexpr std::string_view kOld = "ETCD_EXPERIMENTAL_CORRUPT_CHECK_TIME=2m";
  EXPECT_EQ(interval({"--corrupt-check-time=3m"}, {kOld}), minutes(3));
  EXPECT_EQ(interval({}, {"ETCD_CORRUPT_CHECK_TIME=3m", kOld}), minutes(3));
  EXPECT_EQ(interval({}, {kOld, "ETCD_CORRUPT_CHECK_TIME=3m"}), minutes(3));
}

TEST(Variables, ThatAreUnknownShareOneNotice) {
  const Config config = Parse({}, {"ETCD_PORT=tcp://10.0.0.1:2379", "ETCD_VERSION=3.6.0",
                                   "ETCD_ENABLE_V2=true", "ETCDCTL_API=3"})
                            .value();
  EXPECT_THAT(NoticedNames(config), ElementsAre("ETCD_PORT,ETCD_VERSION,ETCD_ENABLE_V2"));
}

class ConfigFileTest : public testing::Test {
 protected:
  absl::StatusOr<Config> Load(const std::string& text) {
    std::ofstream(path_) << text;
    return Parse({"--config-file", path_});
  }

  TempDir folder_;
  const std::string path_ = folder_.path() + "/etcd.yaml";
};

TEST_F(ConfigFileTest, HasTheSectionsOfDiscovery) {
  const DiscoveryOptions discovery =
      Load(
          "discovery-config: {token: t, client: {endpoints: [a, b], secure: {cacert: c}, "
          "auth: {username: u}}}")
          .value()
          .discovery;
  EXPECT_EQ(discovery.token, "t");
  EXPECT_THAT(discovery.endpoints, ElementsAre("a", "b"));
  EXPECT_EQ(discovery.ca_file, "c");
  EXPECT_EQ(discovery.user, "u");
}

constexpr char kFile[] = R"(name: zoë # the first
data-dir:
wal-dir: ""
proxy: off
snapshot-count: 500
auth-token-ttl: 300
watch-progress-notify-interval: 5m
auto-compaction-retention: 1
listen-peer-urls: https://127.0.0.1:1,https://127.0.0.1:2
listen-metrics-urls: https://127.0.0.2:2
log-outputs: [stdout, default]
client-transport-security:
  cert-file: c
  key-file: k
  trusted-ca-file: ca
  client-cert-auth: true
  allowed-hostname: [a.test]
peer-transport-security:
  cert-file: pc
  key-file: pk
  trusted-ca-file: pca
  client-cert-file: dc
  client-key-file: dk
  allowed-cn:
    - one
    - two
)";

TEST_F(ConfigFileTest, ReadsASamplingRateAsHelmWritesIt) {
  const absl::StatusOr<Config> config = Load("distributed-tracing-sampling-rate: 1e+06\n");
  ASSERT_OK(config);
  EXPECT_EQ(config->tracing.samples_per_million, 1'000'000);
}

TEST_F(ConfigFileTest, ReadsTheSameHoweverItWasSaved) {
  const auto with = [](const char* from, const char* to) {
    return absl::StrReplaceAll(kFile, {{from, to}});
  };
  for (const std::string& text :
       {std::string(kFile), "\xEF\xBB\xBF" + with("\n", "\r\n"),
        "---\n" + with("\n", "  \n\n") + "---\n", with("\n", "\r"), with("500", "\"500\""),
        with("500", "5e+02"), with("500", "0x1_f4"), with("name", "Name"), with(": 1\n", ": '1'\n"),
        with("5m", "300s"), with("5m", "300000000000"), with("300", "5m"), with("true", "Yes"),
        with(" https://127.0.0.1:1,", " >\n  https://127.0.0.1:1,\n  ")}) {
    SCOPED_TRACE(text);
    const absl::StatusOr<Config> config = Load(text);
    ASSERT_OK(config);
    EXPECT_EQ(config->replica.data_dir, "zoë.etcd");
    EXPECT_EQ(config->replica.snapshot_count, 500);
    EXPECT_EQ(config->replica.token_ttl, minutes(5));
    EXPECT_EQ(config->replica.watch_progress_interval, minutes(5));
    EXPECT_EQ(config->replica.auto_compaction.keep_time, minutes(60));
    EXPECT_THAT(Texts(config->listen_peer_urls),
                ElementsAre("https://127.0.0.1:1", "https://127.0.0.1:2"));
    EXPECT_THAT(config->log_outputs, ElementsAre("stdout", "stderr"));
    EXPECT_TRUE(config->client_cert_auth);
    EXPECT_EQ(config->client_tls.cert_file, "c");
    EXPECT_THAT(config->client_tls.allowed_hosts, ElementsAre("a.test"));
    EXPECT_EQ(config->peer_tls.cert_file, "pc");
    EXPECT_EQ(config->peer_tls.dial_key_file, "dk");
    EXPECT_THAT(config->peer_tls.allowed_common_names, ElementsAre("one", "two"));
    EXPECT_THAT(config->warnings, testing::IsEmpty());
  }
}

TEST_F(ConfigFileTest, ReadsUtf16) {
  std::string text;
  for (const char16_t unit : std::u16string_view(u"\uFEFFname: zoë\r\nmax-txn-ops: 5\r\n")) {
    text += {static_cast<char>(unit & 0xFF), static_cast<char>(unit >> 8)};
  }
  const Config config = Load(text).value();
  EXPECT_EQ(config.replica.name, "zoë");
  EXPECT_EQ(config.replica.max_txn_ops, 5);
}

TEST_F(ConfigFileTest, AloneCountsAndSaysSo) {
  std::ofstream(path_) << "name: file\ncolour: red\n";
  const Config config =
      Parse({"--name=flag"}, {"ETCD_DATA_DIR=/a", "ETCD_CONFIG_FILE=" + path_}).value();
  EXPECT_EQ(config.replica.data_dir, "file.etcd");
  EXPECT_THAT(NoticedNames(config),
              ElementsAre(EndsWith("etcd.yaml:2: colour"), "--name,ETCD_DATA_DIR"));
}

TEST_F(ConfigFileTest, NoticesWhatEtcdWouldIgnore) {
  for (const char* text :
       {"name: b\nname: a\n", "name: a\n---\nname: b\n", "<<: [{name: a}, {name: b}]\n",
        "name: a\npeer-transport-security: {alowed-cn: b}\n",
        "name: a\ncorrupt-check-time: 300\n"}) {
    const Config config = Load(text).value();
    EXPECT_EQ(config.replica.name, "a") << text;
    EXPECT_EQ(config.warnings.size(), 1) << text;
  }
}

TEST_F(ConfigFileTest, IgnoresNoKeyWithWhichEtcdProtectsAPort) {
  const std::string files = "cert-file: a, key-file: k, trusted-ca-file: c";
  const Config config = Load(
                            "listen-client-urls: https://127.0.0.1:1\n"
                            "client-transport-security: {allowed-cn: [root], " +
                            files +
                            "}\n"
                            "peer-transport-security: {" +
                            files +
                            "}\n"
                            "ClientTLSInfo: {CRLFile: x}\nPeerTLSInfo: {CRLFile: y}\n")
                            .value();
  EXPECT_THAT(config.client_tls.allowed_common_names, ElementsAre("root"));
  EXPECT_EQ(config.client_tls.crl_file, "x");
  EXPECT_EQ(config.peer_tls.crl_file, "y");
  for (const char* text : {"PeerTLSInfo: {AllowedCN: a}", "ClientTLSInfo: {MinVersion: 772}",
                           "HostWhitelist: {a.test: {}}"}) {
    EXPECT_THAT(Load(text), Fails(kInvalidArgument, "only CRLFile is read"));
  }
}

TEST_F(ConfigFileTest, PrefersTheKeyThatEtcdReads) {
  const std::string read =
      "peer-transport-security: {cert-file: a, key-file: k}\ncorrupt-check-time: 3m\n";
  const std::string ignored = "peer-cert-file: b\nexperimental-corrupt-check-time: 2m\n";
  for (const std::string& text : {read + ignored, ignored + read}) {
    const Config config = Load(text).value();
    EXPECT_EQ(config.peer_tls.cert_file, "a");
    EXPECT_EQ(config.replica.hash_check_interval, minutes(3));
  }
}

TEST_F(ConfigFileTest, ThatSetsNothingIsNoticed) {
  EXPECT_THAT(NoticedNames(Load("# name: a\n").value()), ElementsAre(path_));
}

TEST_F(ConfigFileTest, SaysWhatIsWrongAndWhere) {
  const std::pair<std::string, const char*> cases[] = {
      {"name: a\nbcrypt-cost: high\n", "etcd.yaml:2: bcrypt-cost: \"high\" must be"},
      {"data-dir: /zo\xEB\n", "etcd.yaml:1: data-dir: not UTF-8"},
      {"&a\n<<: *a\n", "at most 32 in all"},
      {"name: [a\n", "not valid YAML"},
      {"ETCD_NAME=a\n", "etcd.yaml:1: expected lines of the form"},
      {"name:\n  data-dir: b\n", "check the indentation"},
      {std::string(2 << 20, '#'), "over 1 MiB"},
  };
  for (const auto& [text, fault] : cases) EXPECT_THAT(Load(text), Fails(kInvalidArgument, fault));
  EXPECT_THAT(Parse({"--config-file", path_ + "x"}), Fails(kInvalidArgument, "No such file"));
  EXPECT_THAT(Parse({"--config-file", folder_.path()}), Fails(kInvalidArgument, "Is a directory"));
}

}  // namespace
}  // namespace quorate::cli
