#include "operator/observe/pods.h"

#include "operator/render/pod.h"
#include "operator/resources/fields.h"
#include "tests/support/matchers.h"

namespace quorate::observe {
namespace {

using namespace resources;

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

TEST(Pod, NamesTheBackupsPvcIfItWaitsForThat) {
  const Json pod = Json::parse(R"({"status": {"conditions": [{"type": "PodScheduled",
      "status": "False", "message": "persistentvolumeclaim \"share\" not found"}]}})");
  model::Cluster cluster;
  EXPECT_EQ(ReadPod(pod, cluster).blocker, "Unschedulable");
  cluster.spec.backup.emplace().storage = {.kind = model::StorageKind::kVolume, .bucket = "share"};
  EXPECT_EQ(ReadPod(pod, cluster).blocker, "BackupVolumeMissing");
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

TEST(Pod, OfAnEarlierResourceCountsAsTerminating) {
  const Json pod = Json::parse(R"({"metadata": {"ownerReferences": [{"uid": "first"}]}})");
  EXPECT_FALSE(ReadPod(pod, {.uid = "first"}).terminating);
  EXPECT_TRUE(ReadPod(pod, {.uid = "second"}).terminating);
}

}  // namespace
}  // namespace quorate::observe
