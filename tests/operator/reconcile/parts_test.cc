// The parts of the reconciler that do no I/O.
#include "operator/reconcile/fields.h"
#include "operator/reconcile/operator.h"
#include "operator/reconcile/pods.h"
#include "operator/reconcile/setbacks.h"
#include "operator/render/pod.h"
#include "tests/support/matchers.h"

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

TEST(Domain, IsFoundInAPodsSearchList) {
  EXPECT_EQ(*FindDomain("nameserver 10.0.0.10\nsearch ops.svc.lab.test svc.lab.test\n", "ops"),
            "lab.test");
  EXPECT_EQ(*FindDomain("search svc.svc.lab.test. svc.lab.test.\r\n", "svc"), "lab.test");
  EXPECT_THAT(FindDomain("search example.com\n", "ops"),
              Fails(absl::StatusCode::kNotFound, "clusterDomain"));
}

TEST(Pod, HasTheImageOfTheMemberAndNotOfASidecar) {
  const Json pod = Json::parse(R"({"spec": {"containers": [
      {"name": "mesh", "image": "mesh:1"}, {"name": "quorate", "image": "quorate:1"}]}})");
  EXPECT_EQ(ReadPod(pod, {}).image, "quorate:1");
}

TEST(Pod, ACrashIsExplainedByTheMembersLastLine) {
  const Json pod = Json::parse(R"({"status": {"containerStatuses": [{
      "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}},
      "lastState": {"terminated": {"message": "starting\nunknown flag --x\n"}}}]}})");
  EXPECT_EQ(ReadPod(pod, {}).problem, "its pod is in CrashLoopBackOff: unknown flag --x");
}

TEST(Pod, TellsWhichNodesItWasMadeToAvoid) {
  for (const std::set<std::string>& nodes : {std::set<std::string>{}, {"a"}, {"a", "b.test"}}) {
    const Json pod = render::Pod({}, {}, {.placement = {.reserved_nodes = nodes}});
    EXPECT_EQ(ReadPod(pod, {}).avoided_nodes, nodes);
  }
}

TEST(Pod, TellsWhetherItIsPinned) {
  for (const bool pinned : {false, true}) {
    EXPECT_EQ(ReadPod(render::Pod({}, {}, {.placement = {.pinned = pinned}}), {}).pinned, pinned);
  }
}

TEST(Pod, IsOutdatedOnlyByASettingThatGoesIntoIt) {
  const Json pod = render::Pod({}, {}, {});
  EXPECT_FALSE(ReadPod(pod, {.spec = {.replicas = 5}}).outdated);
  EXPECT_TRUE(ReadPod(pod, {.spec = {.tls = false}}).outdated);
}

TEST(Pod, IsNotOutdatedByAWebhookThatRewritesIt) {
  const model::Cluster cluster{.spec = {.image = "quorate:2"}};
  Json pod = render::Pod(cluster, {}, {.volume_bytes = 1000, .restart_request = "uid"});
  pod["spec"]["containers"][0]["image"] = "mirror.example.com/quorate@sha256:00";
  pod["spec"]["containers"].push_back({{"name", "sidecar"}});
  const model::Pod read = ReadPod(pod, cluster);
  EXPECT_FALSE(read.outdated);
  EXPECT_EQ(read.volume_bytes, 1000);
  EXPECT_EQ(read.restart_request, "uid");
}

TEST(Pod, OfAnEarlierResourceIsOnItsWayOut) {
  const Json pod = Json::parse(R"({"metadata": {"ownerReferences": [{"uid": "first"}]}})");
  EXPECT_FALSE(ReadPod(pod, {.uid = "first"}).terminating);
  EXPECT_TRUE(ReadPod(pod, {.uid = "second"}).terminating);
}

TEST(Setbacks, AFailedStepWaitsForItsRetryAndIsForgottenWhenItSucceeds) {
  Setbacks setbacks;
  const Instant now;
  setbacks.Record("step", absl::PermissionDeniedError("quota"), now);
  EXPECT_FALSE(setbacks.At(now).at("step").retry_due);
  EXPECT_TRUE(setbacks.At(now + 5s).at("step").retry_due);
  for (int i = 0; i < 20; ++i) setbacks.Record("step", absl::PermissionDeniedError("quota"), now);
  setbacks.Record("step", absl::OkStatus(), now);
  EXPECT_THAT(setbacks.At(now), IsEmpty());
}

TEST(Setbacks, OneThatIsNoLongerWantedIsForgotten) {
  Setbacks setbacks;
  const Instant now;
  setbacks.Record("step", absl::UnknownError("no answer"), now);
  setbacks.Rest(now);
  EXPECT_EQ(setbacks.At(now).size(), 1);
  setbacks.Rest(now + 5s);
  EXPECT_THAT(setbacks.At(now), IsEmpty());
}

TEST(Setbacks, AStepThatIsUndoneEachTimeIsSlowedDown) {
  for (const absl::Status& result : {absl::OkStatus(), absl::AbortedError("conflict")}) {
    Setbacks setbacks;
    const Instant now;
    for (int i = 0; i < 3; ++i) setbacks.Record("step", result, now);
    EXPECT_THAT(setbacks.At(now), IsEmpty());
    for (int i = 0; i < 20; ++i) setbacks.Record("step", result, now);
    EXPECT_FALSE(setbacks.At(now).at("step").retry_due);
  }
}

}  // namespace
}  // namespace quorate::reconcile
