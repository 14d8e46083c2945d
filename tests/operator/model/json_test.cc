#include "operator/model/json.h"

#include <nlohmann/json.hpp>

#include "operator/model/names.h"
#include "tests/support/matchers.h"

namespace quorate::model {
namespace {

using namespace std::chrono_literals;

Spec SpecOf(const std::string& json) { return ReadCluster({{"spec", Json::parse(json)}})->spec; }

State FullState() {
  const ConfigMember entry{MemberId{0xf000000000000001}, "demo-4", true, Incarnation{~0ULL}};
  const Operation finished{.kind = OperationKind::kRemoveLearner,
                           .reason = "a \"quoted\" reason",
                           .started_at = Time(1800000000s),
                           .progressed_at = Time(1800000001s),
                           .finished_at = Time(1800000002s),
                           .cancel_reason = "demo-2 came back",
                           .steps = {{Action::kRemove, "demo-2", LogIndex{9}, {"demo-1"}}}};
  const Operation running{
      .kind = OperationKind::kReplaceMember,
      .replaces = MemberId{5},
      .pending = MembershipChange{Action::kPromote, entry, LogIndex{7}, {entry}, "id"},
      .ineffective = 2,
      .request = "uid",
      .restarts = MemberId{6},
      .old_pod = "pod",
      .destinations = {"node1", "node2"}};
  return {.cluster_id = ClusterId{0xfedcba9876543210},
          .bootstrapped = true,
          .image = "quorate:1",
          .domain = "lab.test",
          .auth = false,
          .config_index = LogIndex{9},
          .next_number = 5,
          .members = {{"demo-4", entry.id, 2, MemberPhase::kRemoved, /*voted=*/true}},
          .operation = running,
          .history = {finished},
          .hibernated = true,
          .waking_since = Time(1800000003s)};
}

TEST(Spec, AnEmptyOneHasTheDefaults) {
  const Spec spec = SpecOf("{}");
  EXPECT_EQ(spec.replicas, 3);
  EXPECT_TRUE(spec.auth && spec.tls && spec.replace_members);
  EXPECT_FALSE(spec.require_client_certificates);
  EXPECT_EQ(spec.when_deleted, WhenDeleted::kRetain);
  EXPECT_EQ(spec.unreachable_for, 5min);
  EXPECT_EQ(spec.storage_class, std::nullopt);
}

TEST(Spec, CertificatesAreRequiredByDefaultOnlyWithTlsAndWithoutAuth) {
  EXPECT_TRUE(SpecOf(R"({"auth": {"enabled": false}})").require_client_certificates);
  EXPECT_FALSE(SpecOf(R"({"auth": {"enabled": false}, "tls": {"enabled": false}})")
                   .require_client_certificates);
  EXPECT_FALSE(SpecOf(R"({"auth": {"enabled": false}, "tls": {"clientCertificates": "Optional"}})")
                   .require_client_certificates);
}

TEST(Spec, AnEmptyClassIsNotTheDefaultClass) {
  EXPECT_EQ(SpecOf(R"({"storage": {"storageClassName": ""}})").storage_class, "");
}

TEST(Spec, DurationsAreReadAsKubernetesWritesThem) {
  EXPECT_EQ(SpecOf(R"({"auth": {"tokenTTL": "1h30m"}})").token_ttl, 90min);
  EXPECT_THAT(ReadCluster(Json::parse(R"({"spec": {"auth": {"tokenTTL": "soon"}}})")),
              Fails(absl::StatusCode::kInvalidArgument, "\"soon\" is not a duration"));
}

TEST(Spec, MemberSettingsAreRead) {
  const Spec spec = SpecOf(R"({"config": {"electionTimeout": "2s500ms", "maxTxnOps": 9},
                               "maintenance": {"autoCompaction": "off"}})");
  EXPECT_EQ(spec.config.election_timeout, 2500ms);
  EXPECT_EQ(spec.config.heartbeat_interval, 100ms);
  EXPECT_EQ(spec.config.max_txn_ops, 9);
  EXPECT_EQ(spec.auto_compaction, 0s);
  EXPECT_EQ(SpecOf("{}").auto_compaction, 1h);
}

// If this digest changes, upgrading the operator restarts every member of every cluster.
TEST(PodSettings, OfTheDefaultsNeverChange) {
  EXPECT_EQ(PodSettings(SpecOf("{}")), "f5c5ffc694e2f55a");
  EXPECT_EQ(PodSettings(SpecOf(R"({"config": {"electionTimeout": "1000ms", "logLevel": "info"},
                                   "maintenance": {"autoCompaction": "60m"}, "replicas": 5,
                                   "service": {"type": "NodePort"}, "hibernated": true})")),
            "f5c5ffc694e2f55a");
}

TEST(PodSettings, ChangeWithEachFieldThatGoesIntoAPod) {
  std::set<std::string> digests;
  for (const char* json :
       {"{}", R"({"image": "other"})", R"({"resources": {"limits": {"cpu": 1}}})",
        R"({"podTemplate": {"labels": {"a": "b"}}})", R"({"placement": {"spread": "Required"}})",
        R"({"auth": {"tokenTTL": "1m"}})", R"({"tls": {"clientCertificates": "Required"}})",
        R"({"config": {"maxRequestBytes": 2000}})", R"({"config": {"maxTxnOps": 2000}})",
        R"({"config": {"electionTimeout": "2s"}})", R"({"config": {"heartbeatInterval": "2s"}})",
        R"({"config": {"logLevel": "debug"}})", R"({"maintenance": {"autoCompaction": "off"}})"}) {
    EXPECT_TRUE(digests.insert(PodSettings(SpecOf(json))).second) << json;
  }
}

TEST(PodSettings, AndPvcSettingsIgnoreHowAQuantityIsSpelled) {
  const auto digests = [](const std::string& amount) {
    const Spec spec = SpecOf(R"({"resources": {"limits": {"cpu": )" + amount +
                             R"(}}, "storage": {"size": )" + amount + "}}");
    return std::pair(PodSettings(spec), PvcSettings(spec));
  };
  const std::pair<const char*, const char*> cases[] = {
      {"1", R"("1")"},           {"9", R"("9000m")"},
      {R"("0.7")", R"("700m")"}, {R"("1.5Gi")", R"("1536Mi")"},
      {R"("1G")", "1000000000"}, {R"("1Gi")", "1073741824"}};
  std::set<std::string> seen;
  for (const auto& [one, other] : cases) {
    EXPECT_EQ(digests(one), digests(other)) << one;
    EXPECT_TRUE(seen.insert(digests(one).first).second) << one;
    EXPECT_TRUE(seen.insert(digests(one).second).second) << one;
  }
}

TEST(State, SurvivesBeingWrittenAndRead) {
  EXPECT_EQ(*ReadState(WriteState(FullState())), FullState());
  EXPECT_EQ(*ReadState(WriteState({})), State());
}

TEST(State, IsRefusedIfAnyEndOfItIsMissing) {
  const std::string text = WriteState(FullState());
  for (size_t size = 0; size < text.size(); size += 7) {
    EXPECT_THAT(ReadState(text.substr(0, size)), Fails(absl::StatusCode::kDataLoss, "restore it"));
  }
}

TEST(State, IsRefusedIfANewerOperatorWroteIt) {
  EXPECT_THAT(ReadState(R"({"format": 3})"),
              Fails(absl::StatusCode::kFailedPrecondition, "upgrade the operator"));
}

TEST(Status, AConditionKeepsItsTimeUntilItFlips) {
  Status status{.conditions = {{"Ready", "False", "Changing", "first"}}};
  Json resource = {{"metadata", {{"name", "demo"}, {"generation", 4}}}};
  resource["status"] = WriteStatus(status, resource, Time(0s));
  EXPECT_EQ(resource["status"]["conditions"][0]["observedGeneration"], 4);
  EXPECT_EQ(WriteStatus(status, resource, Time(60s)), resource["status"]);

  status.conditions[0].message = "second";
  EXPECT_EQ(WriteStatus(status, resource, Time(60s))["conditions"][0]["lastTransitionTime"],
            "1970-01-01T00:00:00Z");
  status.conditions[0].status = "True";
  EXPECT_EQ(WriteStatus(status, resource, Time(60s))["conditions"][0]["lastTransitionTime"],
            "1970-01-01T00:01:00Z");
}

TEST(Names, OnlyAMembersOwnNameHasANumber) {
  const Cluster cluster{.name = "demo"};
  EXPECT_EQ(MemberNumber(cluster, "demo-12"), 12);
  for (const char* name :
       {"demo", "demo-", "demo-01", "demo-1-2", "demo--1", "other-1", "demo-x"}) {
    EXPECT_EQ(MemberNumber(cluster, name), 0) << name;
  }
}

}  // namespace
}  // namespace quorate::model
