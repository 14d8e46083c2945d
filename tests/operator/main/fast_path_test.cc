// An idle cluster takes the fast path, and the fast path misses no change: the very next pass must
// act on it.
#include <unistd.h>

#include "member/common/api/access.pb.h"
#include "member/common/base/password.h"
#include "member/common/net/grpc.h"
#include "member/common/net/http_server.h"
#include "operator/main/cluster_controller.h"
#include "operator/model/json.h"
#include "operator/plan/history.h"
#include "operator/render/pod.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"
#include "tests/operator/kube/fixture.h"
#include "tests/support/loop_thread.h"
#include "tests/support/loopback.h"
#include "tests/support/test_ca.h"

namespace quorate::main {
namespace {

using namespace resources;
using namespace std::chrono_literals;
using admin::v1::InspectResponse;
using testing::HasSubstr;

// The admin port of a member that returns the responses it is given, and does nothing else.
class ScriptedMember {
 public:
  explicit ScriptedMember(const render::SecretData& files)
      : tls_(*net::TlsContext::Load({files_.Save(files.at(render::kPeerCertificateFile)),
                                     files_.Save(files.at(render::kPeerKeyFile))})) {
    thread_.Run([this] {
      server_.emplace(thread_.loop(), net::HttpLimits(), [this](const auto& call) {
        net::AwaitBody(call, 1 << 20, [this](const auto& complete) { Handle(*complete); });
      });
      server_->Serve(ListenOnLoopback(Address(), model::kAdminPort), tls_.get());
    });
  }
  ~ScriptedMember() { thread_.Stop(); }

  // The port is fixed, so each process has an address of its own.
  static std::string Address() {
    return fmt::format("127.{}.{}.{}", 192 + (getpid() >> 16), getpid() >> 8 & 255, getpid() & 255);
  }

  void SetResponse(const std::string& method, const google::protobuf::MessageLite& reply) {
    thread_.Run([&] { replies_[method] = reply.SerializeAsString(); });
  }

  int CallsOf(const std::string& method) {
    return thread_.Run([&] { return calls_[method]; });
  }

 private:
  void Handle(net::Exchange& call) {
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

class FastPath : public testing::Test {
 protected:
  // Makes a cluster of one, whose member does not respond yet.
  void Start(Json spec = Json::object()) {
    Json resource = kube::Named("demo", "shop");
    spec["replicas"] = 1;
    resource["spec"] = spec;
    const std::string uid = kube::UidOf(*client_.Create(kCluster, resource));
    ASSERT_TRUE(caches_.WaitUntilSynced({}));
    controller_.emplace(environment_, kube::Key{"shop", "demo"}, uid, std::stop_token(), [] {});
    ASSERT_TRUE(IdlesWithMessage("demo-1 does not respond"));
  }

  // Lets the member serve as the leader, with root as it should be.
  void Bootstrap() {
    member_.emplace(render::ReadSecret(Get(kube::kSecret, "demo-1-tls")));
    report_.set_state(InspectResponse::BLANK);
    report_.set_incarnation(7);
    member_->SetResponse("Inspect", report_);
    Patch(
        kube::kPod, "demo-1",
        Json::parse(fmt::format(
            R"({{"status": {{"podIP": "{}", "conditions": [{{"type": "Ready", "status": "True"}}]}}}})",
            ScriptedMember::Address())));
    ASSERT_TRUE(PassUntil([&] { return member_->CallsOf("Found") > 0; }));

    const model::State state = *model::ReadState(
        Get(kube::kConfigMap, "demo-state")["data"][render::kStateKey].get<std::string>());
    report_.set_state(InspectResponse::SERVING);
    report_.set_cluster_id(Raw(state.cluster_id));
    report_.set_member_id(Raw(state.members[0].id));
    report_.set_leader(report_.member_id());
    report_.set_auth_enabled(true);
    report_.set_latest_config_index(1);
    report_.mutable_configuration()->set_index(1);
    api::Member& entry = *report_.mutable_configuration()->add_members();
    entry.set_id(report_.member_id());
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
    member_->SetResponse("List", accounts_);
    member_->SetResponse("Inspect", report_);
    ASSERT_TRUE(IdlesWithMessage("healthy")) << ReadyMessage();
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

  std::string ReadyMessage() {
    return TextAt(ConditionOf(Get(kCluster, "demo"), "Ready"), "/message");
  }

  // Returns whether the pass took the fast path.
  bool Pass() { return fast_path_ = controller_->Pass().fast_path; }

  [[nodiscard]] bool PassUntil(const std::function<bool()>& done) {
    return Eventually([&] {
      Pass();
      return done();
    });
  }

  [[nodiscard]] bool IdlesWithMessage(const std::string& part) {
    return PassUntil([&] { return fast_path_ && ReadyMessage().find(part) != std::string::npos; });
  }

  api_server::ApiServer server_;
  const kube::Client client_ = server_.NewClient();
  kube::ManualClock clock_{WallTime::clock::now()};  // TLS goes by the real one.
  const io::Caches caches_{client_, {[](const kube::Key&) {}, [] {}, [] {}}};
  kube::EventRecorder events_{client_, clock_, "quorate.io/test", "test"};
  client::Dispatcher dispatcher_;
  const Environment environment_{client_,
                                 caches_,
                                 events_,
                                 dispatcher_,
                                 clock_,
                                 [] { return true; },
                                 {"quorate:1", "lab.test"}};
  std::optional<ScriptedMember> member_;
  InspectResponse report_;
  admin::v1::ListAccessResponse accounts_;
  std::optional<ClusterController> controller_;
  bool fast_path_ = false;  // Of the last pass.
};

TEST_F(FastPath, InspectsInEveryPassAndIsNotEndedByClientWrites) {
  Start();
  Bootstrap();
  const int asked = member_->CallsOf("Inspect");
  for (int revision = 1; revision <= 3; ++revision) {
    report_.set_revision(revision);
    report_.set_applied_index(revision);
    member_->SetResponse("Inspect", report_);
    clock_.Advance(2s);
    EXPECT_TRUE(Pass());
  }
  EXPECT_EQ(member_->CallsOf("Inspect"), asked + 3);
}

TEST_F(FastPath, AMembersNewResponseIsShownOrActedOn) {
  Start();
  Bootstrap();
  report_.set_version("next");
  member_->SetResponse("Inspect", report_);
  Pass();
  EXPECT_EQ(TextAt(Get(kCluster, "demo"), "/status/members/0/version"), "next");

  ASSERT_TRUE(IdlesWithMessage("healthy"));
  accounts_.mutable_users(0)->set_password(*HashPassword("by hand", /*cost=*/4, {}));
  member_->SetResponse("List", accounts_);
  Pass();
  EXPECT_EQ(member_->CallsOf("UserChangePassword"), 1);
}

TEST_F(FastPath, AnUnreachableMemberIsShown) {
  Start();
  Bootstrap();
  member_.reset();
  Pass();
  EXPECT_NE(TextAt(Get(kCluster, "demo"), "/status/phase"), "Healthy");
}

TEST_F(FastPath, AChangeToOneOfItsObjectsIsActedOn) {
  Start();
  Patch(kube::kService, "demo", {{"spec", {{"type", "NodePort"}}}});
  Pass();
  EXPECT_EQ(TextAt(Get(kube::kService, "demo"), "/spec/type"), "ClusterIP");
}

TEST_F(FastPath, EndsOnlyForTheClustersOwnNodes) {
  Start();
  Patch(kube::kPod, "demo-1", {{"spec", {{"nodeName", "own"}}}});
  ASSERT_TRUE(IdlesWithMessage("is missing"));
  AddNode("other");
  EXPECT_TRUE(Pass());
  AddNode("own");
  Pass();
  EXPECT_THAT(ReadyMessage(), HasSubstr("node own is NotReady"));
}

TEST_F(FastPath, AUserSuppliedSecretIsStillRead) {
  Json secret = render::Secret({.ns = "shop"}, {}, "mine", {{"password", "first"}});
  secret["metadata"].erase("labels");
  ASSERT_OK(client_.Create(kube::kSecret, secret));
  Start({{"auth", {{"rootPasswordSecretRef", {{"name", "mine"}}}}}});
  clock_.Advance(3s);
  EXPECT_TRUE(Pass());

  const Json data = render::Secret({}, {}, "", {{"password", "second"}})["data"];
  ASSERT_OK(client_.Patch(kube::kSecret, {"shop", "mine"}, {{"data", data}}));
  clock_.Advance(3s);
  Pass();
  EXPECT_EQ(render::ReadSecret(Get(kube::kSecret, "demo-root"))["password"], "second");
}

TEST_F(FastPath, ACertificateIsRenewedInTheSecondThatItFallsDue) {
  Start({{"tls", {{"certificateLifetime", "1h"}}}});
  const auto certificates = [&] {
    return Json{Get(kube::kSecret, "demo-root")["data"], Get(kube::kSecret, "demo-1-tls")["data"]};
  };
  const Json first = certificates();
  clock_.Advance(34min + 30s);
  ASSERT_TRUE(IdlesWithMessage("demo-1 does not respond"));
  for (const Duration step : {299s, 20s, 10s}) {
    clock_.Advance(step);
    Pass();
  }
  EXPECT_EQ(certificates(), first);
  clock_.Advance(1s);
  Pass();
  EXPECT_NE(certificates(), first);
}

TEST_F(FastPath, ADeadlineOfThePlanIsKept) {
  Start();
  Bootstrap();
  member_.reset();
  Patch(kCluster, "demo", {{"spec", {{"hibernated", true}}}});
  ASSERT_TRUE(PassUntil([&] { return Get(kube::kPod, "demo-1").is_null(); }));
  Patch(kCluster, "demo", {{"spec", {{"hibernated", false}}}});
  const auto phase = [&] { return TextAt(Get(kCluster, "demo"), "/status/phase"); };
  ASSERT_TRUE(PassUntil([&] { return !Get(kube::kPod, "demo-1").is_null() && fast_path_; }));

  clock_.Advance(2min - 1s);
  ASSERT_TRUE(PassUntil([&] { return fast_path_; }));
  EXPECT_EQ(phase(), "Changing");
  clock_.Advance(1s);
  Pass();
  EXPECT_NE(phase(), "Changing");
}

TEST_F(FastPath, EndsForABackupWhichLeavesTheClustersStatusAlone) {
  Start();
  Bootstrap();
  const Json status = Get(kCluster, "demo")["status"];
  Json backup = kube::Named("now", "shop");
  backup["spec"]["cluster"] = "demo";
  AwaitCache(kBackup, *client_.Create(kBackup, backup));
  EXPECT_FALSE(Pass());
  EXPECT_EQ(TextAt(Get(kBackup, "now"), "/status/phase"), "Failed");
  EXPECT_THAT(TextAt(Get(kBackup, "now"), "/status/message"), HasSubstr("no spec.backup"));
  EXPECT_EQ(Get(kCluster, "demo")["status"], status);
}

TEST_F(FastPath, IsLeftWhileTheLeaderIsPolledForASnapshot) {
  Start({{"backup", {{"s3", {{"bucket", "b"}}}}}});
  Bootstrap();
  Json backup = kube::Named("now", "shop");
  backup["spec"]["cluster"] = "demo";
  AwaitCache(kBackup, *client_.Create(kBackup, backup));
  const auto phase = [&] { return TextAt(Get(kBackup, "now"), "/status/phase"); };
  Pass();
  EXPECT_EQ(phase(), "Pending");

  report_.mutable_backup()->set_configured(true);
  member_->SetResponse("Inspect", report_);
  for (int i = 0; i < 20; ++i) EXPECT_FALSE(Pass());
  EXPECT_EQ(member_->CallsOf("TakeSnapshot"), 20);
  EXPECT_EQ(phase(), "Running");
  EXPECT_THAT(ReadyMessage(), HasSubstr("healthy"));

  admin::v1::TakeSnapshotResponse done;
  done.mutable_snapshot()->set_location("s3://b/t/snapshots/1");
  member_->SetResponse("TakeSnapshot", done);
  Pass();
  EXPECT_EQ(phase(), "Succeeded");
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
}  // namespace quorate::main
