#include "operator/observe/volumes.h"

#include <gtest/gtest.h>

#include "operator/model/names.h"
#include "operator/resources/fields.h"
#include "tests/fakes/api_server/api_server.h"
#include "tests/support/matchers.h"

namespace quorate::observe {
namespace {

using namespace resources;

Json OneOf(const std::string& key, const std::vector<std::string>& values) {
  return {{"key", key}, {"operator", "In"}, {"values", values}};
}

Json VolumeWith(const char* kind, const std::vector<Json>& requirements) {
  Json volume;
  volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0][kind] = requirements;
  return volume;
}

Json PinnedBy(const std::string& key, const std::string& value) {
  return VolumeWith("matchExpressions", {OneOf(key, {value})});
}

// Nodes a, b and c are each in a zone of their own, and c shares b's rack.
class Volumes : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : {"a", "b", "c"}) AddNode(name);
    caches_.emplace(client_, io::Caches::Listeners{[](const kube::Key&) {}, [] {}, [] {}});
    ASSERT_TRUE(caches_->WaitUntilSynced({}));
  }

  void AddNode(const std::string& name) {
    const Json labels = {{model::kHostLabel, "host-" + name},
                         {model::kZoneLabel, "zone-" + name},
                         {"ebs.example.com/zone-id", "id-" + name},
                         {"cloud.example.com/location", "zone-" + name},
                         {"openebs.io/nodeid", name},
                         {"example.com/machine", name},
                         {"example.com/serial", "serial-" + name},
                         {"example.com/rack", name == "a" ? "rack1" : "rack2"}};
    ASSERT_OK(client_.Create(kube::kNode, {{"metadata", {{"name", name}, {"labels", labels}}}}));
  }

  std::string NodeOf(const Json& volume) {
    ClusterScopedLister lister(*caches_);
    return LocalNode(volume, lister);
  }

  api_server::ApiServer server_;
  const kube::Client client_ = server_.NewClient();
  std::optional<io::Caches> caches_;
};

TEST_F(Volumes, AreLocalByAnyLabelOrFieldThatNamesOneNode) {
  EXPECT_EQ(NodeOf(PinnedBy(model::kHostLabel, "host-a")), "a");
  EXPECT_EQ(NodeOf(PinnedBy("openebs.io/nodeid", "a")), "a");
  EXPECT_EQ(NodeOf(PinnedBy("example.com/machine", "b")), "b");
  EXPECT_EQ(NodeOf(PinnedBy("example.com/serial", "serial-c")), "c");
  EXPECT_EQ(NodeOf(VolumeWith("matchFields", {OneOf("metadata.name", {"b"})})), "b");
  EXPECT_EQ(NodeOf(VolumeWith("matchExpressions", {OneOf(model::kZoneLabel, {"zone-a"}),
                                                   OneOf("example.com/serial", {"serial-a"})})),
            "a");
}

TEST_F(Volumes, AreNotLocalToAZoneOrARackThatHasOneNode) {
  EXPECT_EQ(NodeOf(PinnedBy(model::kZoneLabel, "zone-a")), "");
  EXPECT_EQ(NodeOf(PinnedBy("ebs.example.com/zone-id", "id-a")), "");
  EXPECT_EQ(NodeOf(PinnedBy("cloud.example.com/location", "zone-a")), "");
  EXPECT_EQ(NodeOf(PinnedBy("example.com/rack", "rack1")), "");
  EXPECT_EQ(NodeOf(Json::object()), "");
  EXPECT_TRUE(IsZonal(PinnedBy("ebs.example.com/zone-id", "id-a")));
  EXPECT_FALSE(IsZonal(PinnedBy("example.com/rack", "rack1")));
}

TEST_F(Volumes, AreNotLocalIfTheyAllowTwoNodes) {
  EXPECT_EQ(NodeOf(VolumeWith("matchExpressions", {OneOf("openebs.io/nodeid", {"a", "b"})})), "");
  Json volume = PinnedBy("openebs.io/nodeid", "a");
  Json& terms = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
  terms[1]["matchFields"][0] = OneOf("metadata.name", {"a"});
  EXPECT_EQ(NodeOf(volume), "a");
  terms[1]["matchFields"][0] = OneOf("metadata.name", {"b"});
  EXPECT_EQ(NodeOf(volume), "");
}

TEST_F(Volumes, NameANodeThatHasGoneOnlyIfTheLabelSurelyMeansANode) {
  EXPECT_EQ(NodeOf(PinnedBy("example.com/machine", "gone")), "gone");
  EXPECT_EQ(NodeOf(PinnedBy("topology.topolvm.io/node", "gone")), "gone");
  EXPECT_EQ(NodeOf(PinnedBy("example.com/serial", "serial-gone")), "");
  EXPECT_EQ(NodeOf(PinnedBy("example.com/rack", "rack3")), "");
}

TEST_F(Volumes, FindANodeThatTheCacheLacksInALiveReadWhichMayFail) {
  std::atomic<bool> failing = false;
  server_.Intercept([&](const api_server::Request& request) -> std::optional<api_server::Response> {
    if (!request.Query("watch").empty()) {
      return api_server::Response{.code = 200, .end = api_server::Response::End::kSilence};
    }
    if (!failing) return std::nullopt;
    return api_server::Failure(403, "Forbidden", "nodes are forbidden");
  });
  server_.CutWatches();
  AddNode("d");
  const io::ObjectClient objects(client_, *caches_, {"shop", "demo"});
  ClusterScopedLister live(*caches_, &objects);
  EXPECT_FALSE(ClusterScopedLister(*caches_).Find(kube::kNode, "d"));
  EXPECT_TRUE(live.Find(kube::kNode, "d"));
  EXPECT_FALSE(live.Find(kube::kNode, "gone"));
  EXPECT_EQ(LocalNode(PinnedBy(model::kHostLabel, "host-d"), live), "d");
  EXPECT_OK(live.status());

  failing = true;
  live.Find(kube::kNode, "a");
  EXPECT_FALSE(live.status().ok());
  server_.Intercept(nullptr);
}

}  // namespace
}  // namespace quorate::observe
