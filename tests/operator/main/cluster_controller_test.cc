// The controller against a fake API server. No pod runs there, so a cluster gets as far as
// waiting for its first member.
#include "operator/main/cluster_controller.h"

#include <atomic>
#include <set>

#include "operator/main/operator.h"
#include "operator/model/json.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"
#include "tests/fakes/api_server/api_server.h"
#include "tests/support/eventually.h"
#include "tests/support/matchers.h"

namespace quorate::main {
namespace {

using namespace resources;
using api_server::Failure;
using api_server::Request;
using api_server::Response;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr char kWaitingForSeedMember[] = "demo-1 does not respond";

Json Metadata(const std::string& name) { return {{"name", name}, {"namespace", "shop"}}; }

std::set<std::string> Versions(const std::vector<kube::Object>& objects) {
  std::set<std::string> versions;
  for (const kube::Object& object : objects) versions.insert(kube::VersionOf(*object));
  return versions;
}

class Kubernetes : public testing::Test {
 protected:
  std::string Apply(const std::string& name, const Json& spec = Json::object()) {
    return kube::UidOf(*client_.Create(kCluster, {{"metadata", Metadata(name)}, {"spec", spec}}));
  }

  Json Get(const kube::Kind& kind, const std::string& name) {
    return client_.Get(kind, {"shop", name}).value_or(nullptr);
  }

  std::vector<std::string> Names(const kube::Kind& kind) {
    std::vector<std::string> names;
    const kube::Listing listing = *client_.List(kind, {"shop"});
    for (const kube::Object& object : listing.items) names.push_back(kube::KeyOf(*object).name);
    return names;
  }

  bool ReadyMessageHas(const std::string& name, const std::string& part) {
    return TextAt(ConditionOf(Get(kCluster, name), "Ready"), "/message").find(part) !=
           std::string::npos;
  }

  api_server::ApiServer server_;
  const kube::Client client_ = server_.NewClient();
};

class Reconciling : public Kubernetes {
 protected:
  void Start(const Json& spec = Json::object()) {
    uid_ = Apply("demo", spec);
    caches_.emplace(client_, io::Caches::Listeners{[](const kube::Key&) {}, [] {}, [] {}});
    ASSERT_TRUE(caches_->WaitUntilSynced({}));
    environment_.emplace(Environment{client_,
                                     *caches_,
                                     events_,
                                     dispatcher_,
                                     clock_,
                                     [this] { return leading_.load(); },
                                     {"quorate:1", "lab.test"}});
    Restart();
  }

  void Restart() {
    controller_.emplace(*environment_, kube::Key{"shop", "demo"}, uid_, std::stop_token(), [] {});
  }

  [[nodiscard]] bool PassUntil(const std::function<bool()>& done) {
    return Eventually([&] {
      controller_->Pass();
      return done();
    });
  }

  [[nodiscard]] bool PassUntilMessage(const std::string& part) {
    return PassUntil([&] { return ReadyMessageHas("demo", part); });
  }

  int CountWrites(const std::string& path_part = "") {
    return std::ranges::count_if(server_.Requests(), [&](const Request& request) {
      return request.method != "GET" && !request.path.ends_with("/events") &&
             request.path.find(path_part) != std::string::npos;
    });
  }

  // From now on the caches learn nothing.
  void FreezeCaches() {
    server_.Intercept([](const Request& request) -> std::optional<Response> {
      if (request.Query("watch").empty()) return std::nullopt;
      return Response{.code = 200, .end = Response::End::kSilence};
    });
    const size_t before = server_.Requests().size();
    server_.CutWatches();
    ASSERT_TRUE(
        Eventually([&] { return server_.Requests().size() >= before + caches_->all().size(); }));
  }

  std::string Password() {
    return render::ReadSecret(Get(kube::kSecret, "demo-root")).at("password");
  }

  const SystemClock clock_;
  std::atomic<bool> leading_ = true;
  kube::EventRecorder events_{client_, clock_, "quorate.io/test", "test"};
  client::Dispatcher dispatcher_;
  std::string uid_;
  std::optional<io::Caches> caches_;
  std::optional<Environment> environment_;
  std::optional<ClusterController> controller_;
};

TEST_F(Reconciling, WritesEachObjectOnceEvenIfTheCachesLearnNothing) {
  Start();
  FreezeCaches();
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  EXPECT_THAT(Names(kube::kPod), ElementsAre("demo-1", "demo-2", "demo-3"));
  EXPECT_THAT(Names(kube::kSecret), ElementsAre("demo-1-tls", "demo-2-tls", "demo-3-tls", "demo-ca",
                                                "demo-peer-ca", "demo-root"));
  EXPECT_EQ(CountWrites("/pods"), 3);
  EXPECT_EQ(CountWrites("/secrets"), 6);
}

TEST_F(Reconciling, WritesNothingWhileNothingChangesEvenAfterARestart) {
  Start();
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  for (const kube::Kind& kind : {kCluster, kube::kConfigMap, kube::kSecret, kube::kService,
                                 kube::kDisruptionBudget, kube::kPvc, kube::kPod}) {
    ASSERT_TRUE(Eventually([&] {
      return Versions(caches_->Of(kind).All()) == Versions(client_.List(kind, {})->items);
    }));
  }
  const int writes = CountWrites();
  for (int i = 0; i < 10; ++i) {
    controller_->Pass();
    if (i == 5) Restart();
  }
  EXPECT_EQ(CountWrites(), writes);
}

TEST_F(Reconciling, NeverTouchesAnObjectOfTheSameNameThatIsNotOurs) {
  const std::vector<std::pair<kube::Kind, std::string>> taken = {
      {kube::kConfigMap, "demo-state"},  {kube::kSecret, "demo-ca"}, {kube::kService, "demo"},
      {kube::kDisruptionBudget, "demo"}, {kube::kPvc, "demo-1"},     {kube::kPod, "demo-1"}};
  std::vector<Json> theirs;
  for (const auto& [kind, name] : taken) {
    theirs.push_back(*client_.Create(kind, {{"metadata", Metadata(name)}}));
  }
  Start();
  for (size_t i = 0; i < taken.size(); ++i) {
    const auto& [kind, name] = taken[i];
    const std::string message = fmt::format("{} {} exists and does not belong", kind.name, name);
    ASSERT_TRUE(PassUntilMessage(message)) << message;
    EXPECT_EQ(Get(kind, name), theirs[i]);
    ASSERT_OK(client_.Delete(kind, {"shop", name}, kube::UidOf(theirs[i])));
  }
  EXPECT_TRUE(PassUntil([&] { return BelongsTo(Get(kube::kPod, "demo-1"), "demo"); }));
}

TEST_F(Reconciling, DoesNotCreateAClusterOverPvcsThatItsCacheHasMissed) {
  Start();
  FreezeCaches();
  const model::State old{.cluster_id = ClusterId{0xabc}};
  ASSERT_OK(client_.Create(kube::kPvc, render::Pvc({.ns = "shop", .name = "demo"}, old,
                                                   {"demo-7", MemberId{7}, /*slot=*/1})));
  ASSERT_TRUE(PassUntilMessage("0 of 1 voter can be reached"));
  EXPECT_EQ(Get(kCluster, "demo")["status"]["clusterID"], "abc");
  EXPECT_THAT(Names(kube::kPod), ElementsAre("demo-7"));
}

TEST_F(Reconciling, DecidesAgainAfterAConflictOnTheState) {
  Start();
  FreezeCaches();
  controller_->Pass();
  // Another operator's write lands between this one's read and its write.
  std::atomic<bool> raced = false;
  server_.Intercept([&](const Request& request) -> std::optional<Response> {
    if (request.method != "PATCH" || raced.exchange(true)) return std::nullopt;
    Json map = Get(kube::kConfigMap, "demo-state");
    model::State state = *model::ReadState(map["data"][render::kStateKey].get<std::string>());
    state.next_number = 11;
    map["data"][render::kStateKey] = model::WriteState(state);
    EXPECT_OK(client_.Update(kube::kConfigMap, map));
    return std::nullopt;
  });
  ASSERT_TRUE(PassUntilMessage("demo-11 does not respond"));
  EXPECT_THAT(Names(kube::kPvc), ElementsAre("demo-11", "demo-12", "demo-13"));
  server_.Intercept(nullptr);
}

TEST_F(Reconciling, CarriesOnAfterWritesWhoseOutcomeIsUnknownAndWithoutEvents) {
  Start();
  server_.Intercept([&](const Request& request) -> std::optional<Response> {
    if (request.method != "POST") return std::nullopt;
    if (!request.path.ends_with("/events")) server_.Serve(request);
    return Failure(500, "InternalError", "the store timed out");
  });
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  EXPECT_EQ(CountWrites("/pods"), 3);
}

TEST_F(Reconciling, WritesNothingUnlessItLeads) {
  leading_ = false;
  Start();
  const int writes = CountWrites();
  for (int i = 0; i < 3; ++i) controller_->Pass();
  EXPECT_EQ(CountWrites(), writes);
}

TEST_F(Reconciling, DeletesItsDataAndOnlyItsOwnFinalizer) {
  Start({{"storage", {{"whenDeleted", "Delete"}}}});
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  ASSERT_OK(client_.Create(kube::kSecret,
                           render::Secret({.ns = "shop", .name = "demo"}, {}, "copy", {})));
  const Json both = {model::kFinalizer, "example.com/theirs"};
  ASSERT_OK(client_.Patch(kCluster, {"shop", "demo"}, {{"metadata", {{"finalizers", both}}}}));
  ASSERT_OK(client_.Delete(kCluster, {"shop", "demo"}, uid_));
  ASSERT_TRUE(PassUntil([&] {
    return Get(kCluster, "demo")["metadata"]["finalizers"] == Json::array({"example.com/theirs"});
  }));
  for (const kube::Kind& kind : {kube::kPod, kube::kPvc, kube::kConfigMap}) {
    EXPECT_THAT(Names(kind), IsEmpty()) << kind.name;
  }
  EXPECT_THAT(Names(kube::kSecret), ElementsAre("copy"));
}

TEST_F(Reconciling, TakesThePasswordFromTheUsersSecretAndReportsItsLoss) {
  Start({{"auth", {{"rootPasswordSecretRef", {{"name", "mine"}, {"key", "word"}}}}}});
  ASSERT_TRUE(PassUntilMessage("there is no Secret mine with the key word"));
  EXPECT_THAT(Names(kube::kPod), IsEmpty());

  Json secret = render::Secret({.ns = "shop"}, {}, "mine", {{"word", "s3cret\r\n"}});
  secret["metadata"].erase("labels");
  const std::string uid = kube::UidOf(*client_.Create(kube::kSecret, secret));
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  EXPECT_EQ(Password(), "s3cret");

  ASSERT_OK(client_.Delete(kube::kSecret, {"shop", "mine"}, uid));
  EXPECT_TRUE(PassUntilMessage("there is no Secret mine"));
  EXPECT_EQ(Password(), "s3cret");
}

TEST_F(Reconciling, SaysThatAUserWaitsForItsClusterAndMakesNoSecretYet) {
  Start();
  ASSERT_OK(
      client_.Create(kUser, {{"metadata", Metadata("app")}, {"spec", {{"cluster", "demo"}}}}));
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  EXPECT_TRUE(PassUntil([&] {
    return TextAt(ConditionOf(Get(kUser, "app"), "Ready"), "/reason") == "ClusterUnavailable";
  }));
  EXPECT_TRUE(Get(kube::kSecret, "demo-user-app").is_null());
}

TEST_F(Reconciling, StartsNoMemberUntilTheUsersCaIsThere) {
  Start({{"tls", {{"caSecretName", "mine"}}}});
  ASSERT_TRUE(PassUntilMessage("there is no Secret mine with the key tls.crt"));
  EXPECT_THAT(Names(kube::kPod), IsEmpty());

  const pki::KeyPair mine = *pki::NewCa("mine", clock_.Wall(), std::chrono::hours(24));
  Json secret = render::Secret({.ns = "shop"}, {}, "mine",
                               {{"tls.crt", mine.certificate}, {"tls.key", mine.key}});
  secret["metadata"].erase("labels");
  ASSERT_OK(client_.Create(kube::kSecret, secret));
  ASSERT_TRUE(PassUntilMessage(kWaitingForSeedMember));
  EXPECT_EQ(render::ReadSecret(Get(kube::kSecret, "demo-root")).at("ca.crt"), mine.certificate);
}

using Operator = Kubernetes;

TEST_F(Operator, AClusterThatIsStuckInACallDelaysNoOther) {
  std::atomic<bool> stuck = false;
  server_.Intercept([&](const Request& request) -> std::optional<Response> {
    if (request.body.find("stuck-state") == std::string::npos) return std::nullopt;
    stuck = true;
    return Response{.end = Response::End::kSilence};
  });
  const kube::Client patient = server_.NewClient({.timeout = std::chrono::hours(1)});
  const std::jthread running([&](const std::stop_token& stop) {
    RunOperator(patient, {"quorate:1", "lab.test", "pod", {"system", "lease"}}, stop);
  });
  Apply("stuck");
  ASSERT_TRUE(Eventually([&] { return stuck.load(); }));
  Apply("demo");
  EXPECT_TRUE(Eventually([&] { return ReadyMessageHas("demo", kWaitingForSeedMember); }));
}

}  // namespace
}  // namespace quorate::main
