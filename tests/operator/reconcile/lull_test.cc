// That a cluster at rest costs only a glance, and that no news is missed for it: each piece must be
// acted on by the very next pass.
#include <unistd.h>

#include "member/common/api/access.pb.h"
#include "member/common/base/password.h"
#include "member/common/net/grpc.h"
#include "member/common/net/http_server.h"
#include "operator/model/json.h"
#include "operator/plan/history.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/reconciler.h"
#include "operator/render/pod.h"
#include "tests/operator/kube/fixture.h"
#include "tests/support/loop_thread.h"
#include "tests/support/loopback.h"
#include "tests/support/test_ca.h"

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;
using admin::v1::InspectResponse;
using testing::HasSubstr;

// The admin port of a member that says what it is told to, and does nothing.
class ScriptedMember {
 public:
  explicit ScriptedMember(const render::SecretData& files)
      : tls_(*net::TlsContext::Load({files_.Save(files.at(render::kPeerCertificateFile)),
                                     files_.Save(files.at(render::kPeerKeyFile))})) {
    thread_.Run([this] {
      server_.emplace(thread_.loop(), net::HttpLimits(), [this](const auto& call) {
        net::AwaitBody(call, 1 << 20, [this](const auto& whole) { Answer(*whole); });
      });
      server_->Serve(ListenOnLoopback(Address(), model::kAdminPort), tls_.get());
    });
  }
  ~ScriptedMember() { thread_.Stop(); }

  // The port is fixed, so each process has an address of its own.
  static std::string Address() {
    return fmt::format("127.{}.{}.{}", 192 + (getpid() >> 16), getpid() >> 8 & 255, getpid() & 255);
  }

  void Say(const std::string& method, const google::protobuf::MessageLite& reply) {
    thread_.Run([&] { replies_[method] = reply.SerializeAsString(); });
  }

  int CallsOf(const std::string& method) {
    return thread_.Run([&] { return calls_[method]; });
  }

 private:
  void Answer(net::Exchange& call) {
    const std::string method(call.path().substr(call.path().rfind('/') + 1));
    ++calls_[method];
    const std::string& reply = replies_[method];
    std::string frame = net::NewGrpcFrame(reply.size());
    reply.copy(frame.data() + net::kGrpcPrefixBytes, reply.size());
    net::ReplyGrpc(call, std::move(frame));
  }

  TestCa files_;
  const std::unique_ptr<net::TlsContext> tls_;
  std::map<std::string, std::string> replies_;
  std::map<std::string, int> calls_;
  LoopThread thread_;
  std::optional<net::HttpServer> server_;
};

class AtRest : public testing::Test {
 protected:
  // Makes a cluster of one, whose member does not answer yet.
  void Start(Json spec = Json::object()) {
    Json resource = kube::Named("demo", "shop");
    spec["replicas"] = 1;
    resource["spec"] = spec;
    const std::string uid = kube::UidOf(*client_.Create(kCluster, resource));
    ASSERT_TRUE(caches_.WaitUntilSynced({}));
    reconciler_.emplace(environment_, kube::Key{"shop", "demo"}, uid, std::stop_token(), [] {});
    ASSERT_TRUE(RestsSaying("demo-1 does not respond"));
  }

  // Lets the member serve as the leader, with root as it should be.
  void Found() {
    member_.emplace(render::ReadSecret(Get(kube::kSecret, "demo-1-tls")));
    own_.set_state(InspectResponse::BLANK);
    own_.set_incarnation(7);
    member_->Say("Inspect", own_);
    Patch(
        kube::kPod, "demo-1",
        Json::parse(fmt::format(
            R"({{"status": {{"podIP": "{}", "conditions": [{{"type": "Ready", "status": "True"}}]}}}})",
            ScriptedMember::Address())));
    ASSERT_TRUE(PassUntil([&] { return member_->CallsOf("Found") > 0; }));

    const model::State state = *model::ReadState(
        Get(kube::kConfigMap, "demo-state")["data"][render::kStateKey].get<std::string>());
    own_.set_state(InspectResponse::SERVING);
    own_.set_cluster_id(Raw(state.cluster_id));
    own_.set_member_id(Raw(state.members[0].id));
    own_.set_leader(own_.member_id());
    own_.set_auth_enabled(true);
    own_.set_latest_config_index(1);
    own_.mutable_configuration()->set_index(1);
    api::Member& entry = *own_.mutable_configuration()->add_members();
    entry.set_id(own_.member_id());
    entry.set_name("demo-1");
    entry.set_role(api::Member::VOTER);
    entry.set_incarnation(7);

    accounts_.set_auth_enabled(true);
    accounts_.add_roles()->set_name("root");
    authpb::User& root = *accounts_.add_users();
    root.set_name("root");
    root.add_roles("root");
    const std::string password = render::ReadSecret(Get(kube::kSecret, "demo-root"))["password"];
    root.set_password(*HashPassword(password, /*cost=*/4, {}));
    member_->Say("List", accounts_);
    member_->Say("Inspect", own_);
    ASSERT_TRUE(RestsSaying("healthy")) << Says();
  }

  Json Get(const kube::Kind& kind, const std::string& name) {
    return client_.Get(kind, {kind.namespaced ? "shop" : "", name}).value_or(nullptr);
  }

  // These return once the cache shows the change.
  void Patch(const kube::Kind& kind, const std::string& name, const Json& patch) {
    const kube::Key key{kind.namespaced ? "shop" : "", name};
    if (!patch.contains("status")) return AwaitCache(kind, *client_.Patch(kind, key, patch));
    Json object = Get(kind, name);
    object.merge_patch(patch);
    AwaitCache(kind, *client_.UpdateStatus(kind, object));
  }
  void AddNode(const std::string& name) {
    AwaitCache(kube::kNode, *client_.Create(kube::kNode, {{"metadata", {{"name", name}}}}));
  }
  void AwaitCache(const kube::Kind& kind, const Json& object) {
    ASSERT_TRUE(Eventually([&] {
      const kube::CacheEntryPtr held = caches_.Of(kind).FindEntry(kube::KeyOf(object));
      return held && held->version == kube::VersionOf(object);
    }));
  }

  std::string Says() { return TextAt(ConditionOf(Get(kCluster, "demo"), "Ready"), "/message"); }

  bool Glances() {
    reconciler_->Pass();
    return reconciler_->glanced();
  }

  [[nodiscard]] bool PassUntil(const std::function<bool()>& done) {
    return Eventually([&] {
      reconciler_->Pass();
      return done();
    });
  }

  [[nodiscard]] bool RestsSaying(const std::string& part) {
    return PassUntil(
        [&] { return reconciler_->glanced() && Says().find(part) != std::string::npos; });
  }

  api_server::ApiServer server_;
  const kube::Client client_ = server_.NewClient();
  kube::ManualClock clock_{WallTime::clock::now()};  // TLS goes by the real one.
  const Caches caches_{client_, {[](const kube::Key&) {}, [] {}, [] {}}};
  kube::EventRecorder events_{client_, clock_, "quorate.io/test", "test"};
  client::Dispatcher dispatcher_;
  const Environment environment_{
      client_, caches_, events_, dispatcher_, clock_, [] { return true; }, "quorate:1", "lab.test"};
  std::optional<ScriptedMember> member_;
  InspectResponse own_;
  admin::v1::ListAccessResponse accounts_;
  std::optional<Reconciler> reconciler_;
};

TEST_F(AtRest, AMemberIsAskedInEveryPassAndItsWritesAreNoNews) {
  Start();
  Found();
  const int asked = member_->CallsOf("Inspect");
  for (int revision = 1; revision <= 3; ++revision) {
    own_.set_revision(revision);
    own_.set_applied_index(revision);
    member_->Say("Inspect", own_);
    clock_.Advance(2s);
    EXPECT_TRUE(Glances());
  }
  EXPECT_EQ(member_->CallsOf("Inspect"), asked + 3);
}

TEST_F(AtRest, AMembersNewAnswerIsShownOrActedOn) {
  Start();
  Found();
  own_.set_version("next");
  member_->Say("Inspect", own_);
  reconciler_->Pass();
  EXPECT_EQ(TextAt(Get(kCluster, "demo"), "/status/members/0/version"), "next");

  ASSERT_TRUE(RestsSaying("healthy"));
  accounts_.mutable_users(0)->set_password(*HashPassword("by hand", /*cost=*/4, {}));
  member_->Say("List", accounts_);
  reconciler_->Pass();
  EXPECT_EQ(member_->CallsOf("UserChangePassword"), 1);
}

TEST_F(AtRest, AMemberThatFallsSilentIsShown) {
  Start();
  Found();
  member_.reset();
  reconciler_->Pass();
  EXPECT_NE(TextAt(Get(kCluster, "demo"), "/status/phase"), "Healthy");
}

TEST_F(AtRest, AChangeToOneOfItsObjectsIsActedOn) {
  Start();
  Patch(kube::kService, "demo", {{"spec", {{"type", "NodePort"}}}});
  reconciler_->Pass();
  EXPECT_EQ(TextAt(Get(kube::kService, "demo"), "/spec/type"), "ClusterIP");
}

TEST_F(AtRest, OnlyItsOwnNodesAreNews) {
  Start();
  Patch(kube::kPod, "demo-1", {{"spec", {{"nodeName", "own"}}}});
  ASSERT_TRUE(RestsSaying("is missing"));
  AddNode("other");
  EXPECT_TRUE(Glances());
  AddNode("own");
  reconciler_->Pass();
  EXPECT_THAT(Says(), HasSubstr("node own is NotReady"));
}

TEST_F(AtRest, TheOwnersSecretIsStillRead) {
  Json secret = render::Secret({.ns = "shop"}, {}, "mine", {{"password", "first"}});
  secret["metadata"].erase("labels");
  ASSERT_OK(client_.Create(kube::kSecret, secret));
  Start({{"auth", {{"rootPasswordSecretRef", {{"name", "mine"}}}}}});
  clock_.Advance(3s);
  EXPECT_TRUE(Glances());

  const Json data = render::Secret({}, {}, "", {{"password", "second"}})["data"];
  ASSERT_OK(client_.Patch(kube::kSecret, {"shop", "mine"}, {{"data", data}}));
  clock_.Advance(3s);
  reconciler_->Pass();
  EXPECT_EQ(render::ReadSecret(Get(kube::kSecret, "demo-root"))["password"], "second");
}

TEST_F(AtRest, ACertificateIsRenewedInTheSecondThatItFallsDue) {
  Start({{"tls", {{"certificateLifetime", "1h"}}}});
  const auto certificates = [&] {
    return Json{Get(kube::kSecret, "demo-root")["data"], Get(kube::kSecret, "demo-1-tls")["data"]};
  };
  const Json first = certificates();
  clock_.Advance(34min + 30s);
  ASSERT_TRUE(RestsSaying("demo-1 does not respond"));
  for (const Duration step : {299s, 20s, 10s}) {
    clock_.Advance(step);
    reconciler_->Pass();
  }
  EXPECT_EQ(certificates(), first);
  clock_.Advance(1s);
  reconciler_->Pass();
  EXPECT_NE(certificates(), first);
}

TEST_F(AtRest, ADeadlineOfThePlanIsKept) {
  Start();
  Found();
  member_.reset();
  Patch(kCluster, "demo", {{"spec", {{"hibernated", true}}}});
  ASSERT_TRUE(PassUntil([&] { return Get(kube::kPod, "demo-1").is_null(); }));
  Patch(kCluster, "demo", {{"spec", {{"hibernated", false}}}});
  const auto phase = [&] { return TextAt(Get(kCluster, "demo"), "/status/phase"); };
  ASSERT_TRUE(
      PassUntil([&] { return !Get(kube::kPod, "demo-1").is_null() && reconciler_->glanced(); }));

  clock_.Advance(2min - 1s);
  ASSERT_TRUE(PassUntil([&] { return reconciler_->glanced(); }));
  EXPECT_EQ(phase(), "Changing");
  clock_.Advance(1s);
  reconciler_->Pass();
  EXPECT_NE(phase(), "Changing");
}

TEST(History, KeepsForThePlanOnlyWhatItsRulesRead) {
  const model::Operation spread{.kind = model::OperationKind::kSpread};
  model::State state{.history = {{.kind = model::OperationKind::kRestart}, spread}};
  model::State with_request = state;
  with_request.requests.emplace_back();
  plan::DropUnreadHistory(state);
  EXPECT_EQ(state.history, std::vector{spread});
  plan::DropUnreadHistory(with_request);
  EXPECT_EQ(with_request.history.size(), 2);
}

}  // namespace
}  // namespace quorate::reconcile
