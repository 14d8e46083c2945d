#include "operator/plugin/status.h"

#include "operator/plugin/history.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::plugin {
namespace {

using admin::v1::InspectResponse;
using testing::HasSubstr;

InspectResponse ViewOf(int number) {
  auto view = FromText<InspectResponse>(R"(
    state: SERVING version: "0.1.0" cluster_id: 0xc1 term: 3 leader: 1
    last_index: 90 commit_index: 90 applied_index: 90 revision: 71
    used_bytes: 1572864 quota_bytes: 5368709120
    configuration {
      index: 12
      members { id: 1 name: "demo-1" role: VOTER }
      members { id: 2 name: "demo-2" role: VOTER }
      members { id: 3 name: "demo-3" role: VOTER }
      members { id: 10 name: "demo-10" role: LEARNER }
    })");
  view.set_name(fmt::format("demo-{}", number));
  view.set_member_id(number);
  return view;
}

class StatusTest : public testing::Test {
 protected:
  StatusTest() {
    for (const int number : {1, 2, 3, 10}) {
      inspection_.members[ViewOf(number).name()] = {fmt::format("node{}", number), ViewOf(number)};
    }
  }

  InspectResponse& View(const std::string& name) { return *inspection_.members.at(name).response; }
  std::string Text(bool verbose = true) const {
    return StatusText(StatusJson(inspection_), verbose);
  }

  Inspection inspection_{.time = "2027-01-04T10:00:00Z", .resource = Json::parse(R"({
    "metadata": {"name": "demo", "namespace": "shop", "generation": 1},
    "status": {"observedGeneration": 1, "clusterID": "c1", "phase": "Changing",
               "replicas": 3, "readyReplicas": 2}})")};
};

TEST_F(StatusTest, ShowsStalledDisksDoubtLostEntriesAndKeptPvcs) {
  View("demo-2").set_stalled_ms(7300);
  View("demo-3").set_doubt_index(95);
  InspectResponse::Peer& peer = *View("demo-1").add_peers();
  peer.set_id(10);
  peer.set_lost_index(88);
  inspection_.resource["status"]["keptClaims"] = Json::parse(R"([{"name": "demo-4",
    "reason": "diverged", "message": "it has diverged", "command": "quorate snapshot save"}])");
  for (const char* line :
       {"State +serving +stalled +serving +serving", "demo-2 +a write to its disk has hung for 7s",
        "demo-3 +in doubt: its log may have lost entries up to index 95",
        "demo-10 +it acknowledged entries up to index 88", "Kept PVC +demo-4: it has diverged",
        "To export it +quorate snapshot save"}) {
    EXPECT_THAT(Text(), testing::ContainsRegex(line));
  }
}

TEST_F(StatusTest, ShowsAReplacementInProgress) {
  inspection_.resource["status"].update(Json::parse(R"({
    "backup": {"lastSnapshotTime": "2027-01-04T06:48:00Z", "windows": [{
      "from": {"revision": 1, "time": "2027-01-01T00:00:00Z"},
      "to": {"revision": 70, "time": "2027-01-04T09:59:55Z"}}]},
    "conditions": [{"type": "Ready", "status": "False", "message": "demo-3 is being replaced"},
                   {"type": "Available", "status": "True", "message": "a quorum serves"}],
    "operation": {"kind": "ReplaceMember", "reason": "demo-3 unreachable for 5m",
      "startedAt": "2027-01-04T09:58:55Z", "waitingFor": "demo-10 is catching up",
      "steps": [{"action": "AddLearner", "member": "demo-10", "configIndex": 12,
                 "confirmedBy": ["demo-1", "demo-2"]}]}})"));
  inspection_.operations = Json::parse(R"([
    {"metadata": {"name": "old"}, "spec": {"type": "Restart"}, "status": {"phase": "Failed"}},
    {"metadata": {"name": "new"}, "spec": {"type": "Restart"}}])");
  View("demo-1").MergeFrom(FromText<InspectResponse>(R"(
    peers { id: 3 silent_ms: 365000 }
    backup { configured: true shipped { revision: 70 } behind_ms: 2100 })"));
  View("demo-10").set_commit_index(50);
  View("demo-10").set_applied_index(40);
  inspection_.members["demo-3"].response = absl::UnavailableError("it has no pod");

  EXPECT_EQ(Text(), R"(Cluster     demo in namespace shop, id c1
Health      Degraded, with 2 of 3 voters healthy: demo-3 does not respond
Operator    reports the phase Changing
Leader      demo-1
Size        1.5 MiB of 5.0 GiB (0%)
Backup      2s behind; shipped up to revision 70
Snapshot    3h12m ago
Restorable  revisions 1 to 70, from 2027-01-01T00:00:00Z to 2027-01-04T09:59:55Z

              demo-1   demo-2   demo-3     demo-10
Node          node1    node2    node3      node10
State         serving  serving  no answer  serving
Role          leader   voter    -          learner
Its leader    demo-1   demo-1   -          demo-1
Term          3        3        -          3
Log ends at   90       90       -          90
Committed     90       90       -          50
Applied       90       90       -          40
Lag           0        0        -          50
Revision      71       71       -          71
Config index  12       12       -          12
Voters        1,2,3    1,2,3    -          1,2,3
Learners      10       10       -          10
Size          1.5 MiB  1.5 MiB  -          1.5 MiB
Quota         5.0 GiB  5.0 GiB  -          5.0 GiB
Version       0.1.0    0.1.0    -          0.1.0

demo-3  it has no pod
demo-3  the leader has not heard from it for 365s

Ready      False  demo-3 is being replaced
Available  True

In progress  ReplaceMember, for 1m5s: demo-3 unreachable for 5m
Done         AddLearner demo-10 at index 12, confirmed by demo-1, demo-2
Now          demo-10 is catching up
Pending      Restart new
)");
}

class HealthTest : public StatusTest {
 protected:
  HealthTest() {
    inspection_.resource["spec"]["replicas"] = 3;
    inspection_.resource["status"].update(Json::parse(R"({
      "phase": "Healthy", "readyReplicas": 3, "leader": "demo-1",
      "conditions": [{"type": "Ready", "status": "True"}]})"));
  }

  void Silence(const std::string& name) {
    inspection_.members[name].response = absl::UnavailableError("");
  }

  // Such as "Degraded 2/3 stale: demo-3 is stalled".
  std::string HealthSummary() const {
    const Json status = StatusJson(inspection_);
    return fmt::format(
        "{} {}/{}{}: {}", TextAt(status, "/health/verdict"),
        FormatField(status, "/health/healthyVoters"), FormatField(status, "/health/voters"),
        status["statusIsStale"] == true ? " stale" : "", FormatField(status, "/health/reasons"));
  }
};

TEST_F(HealthTest, FollowsTheMembersDownWhileTheStatusStaysHealthy) {
  EXPECT_EQ(HealthSummary(), "Healthy 3/3: ");
  Silence("demo-1");
  EXPECT_EQ(HealthSummary(), "Degraded 2/3 stale: demo-1 does not respond");
  Silence("demo-2");
  for (const char* name : {"demo-3", "demo-10"}) View(name).set_leader(0);
  EXPECT_EQ(HealthSummary(),
            "NoQuorum 0/3 stale: demo-1 does not respond, demo-2 does not respond, "
            "demo-3 has no leader");
  EXPECT_THAT(Text(), testing::Not(HasSubstr("Healthy")));
  EXPECT_THAT(Text(), HasSubstr("From the operator's stale report:\nReady  True"));
  for (const char* name : {"demo-3", "demo-10"}) Silence(name);
  EXPECT_EQ(HealthSummary(), "Unknown 0/0: no member answers");
  EXPECT_THAT(Text(), testing::Not(HasSubstr("Healthy")));
  inspection_.resource["spec"]["hibernated"] = true;
  EXPECT_EQ(HealthSummary(), "Hibernated 0/0 stale: ");
}

TEST_F(HealthTest, AResponseIsNotEnoughForHealth) {
  for (const auto& [change, unhealthy_reason] : {std::pair("stalled_ms: 4000", "is stalled"),
                                                 {"state: STARTING", "is starting"},
                                                 {"state: DIVERGED term: 9", "is diverged"},
                                                 {"cluster_id: 0xb0", "has another member's data"},
                                                 {"term: 2 leader: 3", "has no leader"}}) {
    View("demo-3") = ViewOf(3);
    View("demo-3").MergeFrom(FromText<InspectResponse>(change));
    EXPECT_EQ(HealthSummary(), fmt::format("Degraded 2/3 stale: demo-3 {}", unhealthy_reason));
  }
  View("demo-3") = ViewOf(3);
  View("demo-1").add_peers()->set_id(3);
  EXPECT_EQ(HealthSummary(), "Degraded 2/3 stale: demo-3 has no leader");
}

TEST_F(HealthTest, AlarmsAndMissingVotersDegrade) {
  View("demo-1").add_no_space(2);
  View("demo-1").add_corrupt(3);
  inspection_.resource["spec"]["replicas"] = 5;
  EXPECT_EQ(HealthSummary(),
            "Degraded 2/3 stale: demo-3 is corrupt, NOSPACE is raised, CORRUPT is "
            "raised, spec.replicas is 5");
}

TEST_F(HealthTest, AClusterThatRefusesWritesIsDegraded) {
  inspection_.resource["status"]["phase"] = "Recovering";
  View("demo-1").set_read_only("QuorateOperation r9 is restoring it");
  EXPECT_EQ(HealthSummary(),
            "Degraded 3/3: the cluster is read-only: QuorateOperation r9 is restoring it");
}

TEST_F(HealthTest, AStatusThatIsWorseOrOfAnEarlierIdIsStaleToo) {
  const Json healthy = inspection_.resource["status"];
  for (const char* change : {R"({"phase": "QuorumLost"})", R"({"readyReplicas": 2})",
                             R"({"leader": "demo-2"})", R"({"clusterID": "b0"})"}) {
    inspection_.resource["status"] = healthy;
    inspection_.resource["status"].update(Json::parse(change));
    EXPECT_EQ(HealthSummary(), "Healthy 3/3 stale: ") << change;
    EXPECT_THAT(Text(), HasSubstr("id c1"));
  }
}

TEST_F(StatusTest, ADeposedLeaderDoesNotCount) {
  View("demo-2").set_term(4);
  View("demo-2").set_leader(2);
  EXPECT_EQ(StatusJson(inspection_)["leader"], "demo-2");
}

TEST_F(StatusTest, AMemberOfAnEarlierClusterNeitherLeadsNorMakesOthersLag) {
  View("demo-3").MergeFrom(
      FromText<InspectResponse>("cluster_id: 0xb0 term: 9 leader: 3 commit_index: 500"));
  View("demo-3").mutable_configuration()->mutable_members()->RemoveLast();
  const Json status = StatusJson(inspection_);
  EXPECT_EQ(status["leader"], "demo-1");
  EXPECT_EQ(status["members"][0]["lag"], 0);
  EXPECT_EQ(status["warnings"], Json::array());
  EXPECT_THAT(Text(), HasSubstr("demo-3  its data belongs to cluster id b0"));
}

TEST_F(StatusTest, WarnsOfDifferentConfigurationsOnlyAtOneIndex) {
  api::Configuration& configuration = *View("demo-2").mutable_configuration();
  configuration.mutable_members(3)->set_role(api::Member::VOTER);
  EXPECT_THAT(Text(), HasSubstr("demo-1 and demo-2 hold different configurations at index 12"));
  configuration.set_index(13);
  EXPECT_EQ(StatusJson(inspection_)["warnings"], Json::array());
}

TEST_F(StatusTest, ShowsDamageAlarmsAndAnOperatorThatIsBehind) {
  View("demo-3") = FromText<InspectResponse>(R"(state: DAMAGED reason: "a bad checksum")");
  View("demo-2").add_no_space(2);
  inspection_.resource["metadata"]["generation"] = 2;
  EXPECT_THAT(Text(), testing::ContainsRegex("Alarms +- +NOSPACE +- +-"));
  EXPECT_THAT(Text(), HasSubstr("demo-3   a bad checksum"));
  EXPECT_THAT(Text(), HasSubstr("has not yet seen the current spec"));
}

TEST_F(StatusTest, SaysNothingTwice) {
  inspection_.resource["status"].update(Json::parse(R"({
    "conditions": [{"type": "Ready", "status": "False", "message": "no quorum"},
                   {"type": "Available", "status": "False", "message": "no quorum"}],
    "recovery": {"silent": [{"name": "demo-2", "reason": "demo-2 does not respond"}]}})"));
  EXPECT_THAT(Text(), testing::EndsWith(R"(
Ready      False  no quorum
Available  False  as for Ready

Silent  demo-2 does not respond
)"));
}

TEST_F(StatusTest, AClusterWithNoStatusYetIsShown) {
  inspection_.resource.erase("status");
  inspection_.members.clear();
  EXPECT_THAT(Text(), HasSubstr("has not yet reported"));
}

TEST(History, MergesAllKindsByTime) {
  const Json resource = Json::parse(R"({"status": {
    "history": [{"kind": "Grow", "reason": "spec.replicas is 5", "calledOff": "it is 3 again",
      "startedAt": "2027-01-04T10:00:00Z", "finishedAt": "2027-01-05T12:00:00Z",
      "steps": [{"action": "AddLearner", "member": "demo-4", "configIndex": 9}]},
      {"kind": "Restore", "reason": "QuorateOperation undo", "startedAt": "2027-01-06T00:00:00Z"}],
    "operation": {"kind": "MoveMember", "startedAt": "2027-01-07T00:00:00Z"}}})");
  const Json operations =
      Json::parse(R"([{"metadata": {"name": "undo"}, "spec": {"type": "Restore"},
    "status": {"phase": "Failed", "message": "no such revision",
      "startedAt": "2027-01-06T00:00:00Z", "finishedAt": "2027-01-06T00:00:02Z",
      "conditions": [{"type": "Ready", "reason": "Refused"}]}}])");
  const Json backups = Json::parse(R"([{
    "metadata": {"name": "first", "creationTimestamp": "2027-01-03T00:00:00Z"},
    "status": {"phase": "Succeeded", "revision": 7, "size": 900, "location": "s3://b/k"}}])");
  EXPECT_EQ(HistoryText(HistoryJson(resource, operations, backups)),
            R"(2027-01-03T00:00:00Z  Backup first: Succeeded
  revision 7, 900 B, at s3://b/k

2027-01-04T10:00:00Z  Grow: CalledOff after 1d2h
  spec.replicas is 5; it is 3 again
  - AddLearner demo-4 at index 9

2027-01-06T00:00:00Z  Restore undo: Refused after 2s
  no such revision

2027-01-07T00:00:00Z  MoveMember: Running
)");
}

TEST(Text, AMessageCannotSendEscapeSequences) {
  EXPECT_EQ(Printable("a\x1b[2Jb\r\nç"), "a [2Jb \nç");
}

}  // namespace
}  // namespace quorate::plugin
