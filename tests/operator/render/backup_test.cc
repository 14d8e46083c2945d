#include "operator/render/backup.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "operator/model/names.h"
#include "operator/render/pod.h"

namespace quorate::render {
namespace {

class RenderBackup : public testing::Test {
 protected:
  Json MemberPod() const { return Pod(cluster_, state_, start_); }
  std::vector<std::string> Flags() const { return MemberPod()["spec"]["containers"][0]["args"]; }

  model::Cluster cluster_{.ns = "shop", .name = "demo", .uid = "uid"};
  model::State state_{.cluster_id = ClusterId{0xabc}, .image = "quorate:1", .domain = "lab.test"};
  model::StartPod start_{.member = {"demo-4", MemberId{0xdef}, /*slot=*/2}};
};

TEST_F(RenderBackup, TextStaysTextAndTheBacklogFollowsFromTheVolume) {
  cluster_.spec.storage_size = "8Gi";
  cluster_.spec.backup = model::Backup{{.bucket = "b", .prefix = "$(HOME)"}};
  EXPECT_THAT(Flags(), testing::IsSupersetOf(
                           {"--backup-s3-bucket=b", "--backup-s3-prefix=$$(HOME)",
                            "--backup-s3-path-style=false", "--backup-schedule=0 */6 * * *",
                            "--backup-retention=168h", "--backup-backlog-bytes=1073741824"}));
}

TEST_F(RenderBackup, NoSecretCanKeepThePodFromStarting) {
  cluster_.spec.backup = model::Backup{
      {.bucket = "b", .credentials_secret = "theirs", .ca_secret = "theirs"}, "theirs"};
  const Json volumes = MemberPod()["spec"]["volumes"];
  int optional = 0;
  for (const Json& volume : volumes) {
    const Json secret = volume.value("secret", Json::object());
    if (secret.value("secretName", "") == "theirs" && secret.value("optional", false)) ++optional;
  }
  EXPECT_EQ(optional, 3);
}

TEST_F(RenderBackup, AStandbyGetsOnlyTheCredentialsOfItsSecretAndRequiresAuth) {
  const std::string before = PodSettings(cluster_.spec);
  cluster_.spec.follow = model::Follow{{"https://a:1", "https://b:1"}, "theirs"};
  EXPECT_NE(PodSettings(cluster_.spec), before);
  EXPECT_THAT(Flags(), testing::IsSupersetOf({"--follow-endpoints=https://a:1,https://b:1",
                                              "--follow-require-auth=true"}));
  const Json secret = MemberPod()["spec"]["volumes"].back()["secret"];
  EXPECT_EQ(secret["optional"], true);
  EXPECT_EQ(secret["items"].size(), 5);
}

TEST_F(RenderBackup, TheSnapshotPvcIsMountedOnlyUntilItIsCopied) {
  cluster_.spec.bootstrap.snapshot = {.pvc = "old", .path = "etcd.db"};
  EXPECT_EQ(MemberPod()["spec"]["volumes"].back()["persistentVolumeClaim"],
            Json({{"claimName", "old"}, {"readOnly", true}}));
  state_.origin = model::Origin();
  EXPECT_THAT(MemberPod().dump(), testing::Not(testing::HasSubstr("snapshot")));
}

TEST_F(RenderBackup, ARetiredPodShipsNothingAndKeepsNoOtherOffItsNode) {
  cluster_.spec.backup = model::Backup{{.bucket = "b"}};
  cluster_.spec.resources = R"({"limits": {"memory": "4Gi"}})";
  cluster_.spec.pod_template = R"({"labels": {"app": "db"}, "affinity": {"podAntiAffinity": {}}})";
  start_.retired = true;
  const Json pod = MemberPod();
  EXPECT_EQ(Flags().back(), "--retired");
  EXPECT_THAT(pod.dump(), testing::Not(testing::HasSubstr("--backup")));
  EXPECT_EQ(pod["spec"]["containers"][0]["resources"]["requests"]["memory"], "0");
  EXPECT_FALSE(pod["metadata"]["labels"].contains("app"));
  EXPECT_FALSE(pod["spec"]["affinity"].contains("podAntiAffinity"));
}

}  // namespace
}  // namespace quorate::render
