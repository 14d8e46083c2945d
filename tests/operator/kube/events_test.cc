#include "operator/kube/events.h"

#include "tests/operator/kube/fixture.h"

namespace quorate::kube {
namespace {

class Events : public KubeTest {
 protected:
  Json Sent(size_t index) {
    EXPECT_TRUE(Eventually([&] { return server_.Requests().size() > index; }));
    return Json::parse(server_.Requests().at(index).body);
  }

  Event event_{.kind = kPod,
               .key = {"ns", "demo"},
               .uid = "uid-1",
               .warning = true,
               .reason = "MemberLost",
               .action = "Replace",
               .note = "demo-3 is unreachable"};
  EventRecorder recorder_{client_, clock_, "quorate.io/operator", "operator-1"};
};

TEST_F(Events, HoldAllThatTheApiRequires) {
  recorder_.Record(event_);
  EXPECT_EQ(Sent(0), Json::parse(R"({
    "apiVersion": "events.k8s.io/v1", "kind": "Event",
    "metadata": {"namespace": "ns", "generateName": "demo-"},
    "regarding": {"apiVersion": "v1", "kind": "Pod", "namespace": "ns", "name": "demo",
                  "uid": "uid-1"},
    "eventTime": "2027-01-15T08:00:00.000000Z",
    "reportingController": "quorate.io/operator", "reportingInstance": "operator-1",
    "type": "Warning", "reason": "MemberLost", "action": "Replace",
    "note": "demo-3 is unreachable"})"));
  EXPECT_EQ(server_.Requests()[0].path, "/apis/events.k8s.io/v1/namespaces/ns/events");
}

TEST_F(Events, AreTruncatedToTheApisLimits) {
  event_.key = {"", std::string(56, 'n') + ".example.com"};
  event_.note = "\xff" + std::string(1020, 'x') + "é";
  recorder_.Record(event_);
  const Json sent = Sent(0);
  EXPECT_EQ(sent["note"], "\uFFFD" + std::string(1020, 'x'));
  EXPECT_EQ(sent["metadata"]["generateName"], std::string(56, 'n') + "-");
  EXPECT_EQ(sent["metadata"]["namespace"], "default");
}

TEST_F(Events, ARejectedEventDoesNotBlockTheNext) {
  RespondWith(1, Failure(403, "Forbidden", "cannot create events"));
  recorder_.Record(event_);
  event_.reason = "MemberReplaced";
  recorder_.Record(event_);
  EXPECT_EQ(Sent(1)["reason"], "MemberReplaced");
}

TEST_F(Events, AServerThatNeverAnswersBlocksNeitherRecordingNorShutdown) {
  RespondWith(1, kSilence);
  recorder_.Record(event_);
  Sent(0);
  for (size_t i = 0; i < EventRecorder::kQueueLimit + 2; ++i) recorder_.Record(event_);
  EXPECT_THAT(server_.Requests(), SizeIs(1));
}

}  // namespace
}  // namespace quorate::kube
