#include "operator/observe/sources.h"

#include <nlohmann/json.hpp>

#include "operator/model/json.h"
#include "operator/render/objects.h"
#include "tests/fakes/api_server/api_server.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::observe {
namespace {

class Sources : public testing::Test {
 protected:
  void PutSecret(const std::string& name, const render::SecretData& data) {
    ASSERT_OK(client_.Create(kube::kSecret, render::Secret({.ns = "shop"}, {}, name, data)));
  }

  api_server::ApiServer server_;
  const kube::Client client_ = server_.NewClient();
  const io::Caches caches_{client_, {[](const kube::Key&) {}, [] {}, [] {}}};
  const io::ObjectClient objects_{client_, caches_, {"shop", "demo"}};
};

TEST_F(Sources, ValuesAreTakenAsTheyWereTyped) {
  PutSecret("s3",
            {{"AWS_ACCESS_KEY_ID", "\xEF\xBB\xBFid\r\n"}, {"AWS_SECRET_ACCESS_KEY", "key\n"}});
  const auto location = ResolveLocation({.bucket = "b", .credentials_secret = "s3"}, objects_);
  ASSERT_OK(location);
  EXPECT_EQ(location->access_key_id(), "id");
  EXPECT_EQ(location->secret_access_key(), "key");
}

TEST_F(Sources, ASecretOrKeyThatIsMissingIsNamed) {
  const model::Storage storage{.bucket = "b", .credentials_secret = "s3"};
  EXPECT_EQ(Message(ResolveLocation(storage, objects_).status()),
            "there is no Secret s3; create it");
  PutSecret("s3", {{"AWS_ACCESS_KEY_ID", "id"}});
  EXPECT_EQ(Message(ResolveLocation(storage, objects_).status()),
            "Secret s3 has no key AWS_SECRET_ACCESS_KEY; add it");
}

TEST_F(Sources, AValueThatIsNotTextIsRefusedWithoutBeingShown) {
  PutSecret("old", {{"password", "\xFF\xFEp"}});
  EXPECT_EQ(Message(ResolveEtcd({.secret = "old"}, objects_).status()),
            "the key password of Secret old is not text in UTF-8; save it as that");
}

TEST_F(Sources, ACertificateThatWouldBePassedOverIsRefused) {
  PutSecret("old", {{"ca.crt", "\n  -----BEGIN CERTIFICATE-----\n"}});
  EXPECT_THAT(ResolveEtcd({.secret = "old"}, objects_),
              Fails(absl::StatusCode::kInvalidArgument, "line 2 of the key ca.crt of Secret old"));
}

TEST_F(Sources, APasswordAloneIsRoots) {
  PutSecret("old", {{"password", "p"}});
  EXPECT_EQ(ResolveEtcd({.secret = "old"}, objects_)->username(), "root");
}

TEST_F(Sources, ASurvivorIsCopiedEvenIfTheArchivesSecretIsGone) {
  model::RestoreSeed step;
  step.source.archive = {.storage = {.bucket = "b", .credentials_secret = "gone"}};
  EXPECT_FALSE(ResolveSources(step, objects_).ok());
  step.survivor = model::ConfigMember();
  const auto request = ResolveSources(step, objects_);
  ASSERT_OK(request);
  EXPECT_EQ(request->archive().location().bucket(), "b");
  step.require_archive = true;
  EXPECT_THAT(ResolveSources(step, objects_), Fails(absl::StatusCode::kNotFound, "Secret gone"));
}

TEST_F(Sources, TheAncestryGoesBackAsItWasReported) {
  const auto reported = FromText<admin::v1::BackupStatus>(
      "ancestry { timeline: 'c' archived: true "
      "writers { id: 18446744073709551615 } writers { id: 2 until: 4 } "
      "ancestors { timeline: 'b' end { index: 9 term: 2 revision: 7 time_ms: 1800000000001 } } "
      "ancestors { timeline: 'a' end { index: 5 } left_at { index: 4 revision: 3 } } }");
  const model::State state{.ancestry = model::ReadBackupReport(reported).ancestry};
  model::RestoreSeed step{.require_archive = true};
  step.source.archive = {.point = {.timeline = "chosen"},
                         .ancestry = model::ReadState(model::WriteState(state))->ancestry};
  const auto request = ResolveSources(step, objects_);
  ASSERT_OK(request);
  EXPECT_EQ(request->archive().ancestry().DebugString(), reported.ancestry().DebugString());
  EXPECT_EQ(request->archive().timeline(), "chosen");
  EXPECT_TRUE(request->require_archive());
}

}  // namespace
}  // namespace quorate::observe
