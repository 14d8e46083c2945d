// The whole operator against a stand-in API server: its probes, metrics, PodMonitors and scope.
#include <sstream>

#include "member/common/api/membership.pb.h"
#include "operator/act/admin_calls.h"
#include "operator/main/cluster_metrics.h"
#include "operator/main/crds.h"
#include "operator/main/operator.h"
#include "operator/main/operator_metrics.h"
#include "operator/pki/pki.h"
#include "operator/reconcile/step_backoff.h"
#include "operator/render/objects.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"
#include "tests/operator/kube/fixture.h"
#include "tests/support/loopback.h"

namespace quorate::main {
namespace {

using namespace resources;
using namespace std::chrono_literals;

class RunningOperator : public testing::Test {
 protected:
  // Returns the port of its metrics.
  uint16_t Start(const std::string& watch_namespace = "") {
    const Settings settings{.member_image = "quorate:1",
                            .domain = "lab.test",
                            .pod_name = "pod",
                            .lease = {"system", "lease"},
                            .watch_namespace = watch_namespace,
                            .pull_secrets = {"pull"}};
    net::Socket socket = ListenOnLoopback();
    const uint16_t port = socket.local_address().port();
    replicas_.emplace_back(
        [this, settings, socket = std::move(socket)](const std::stop_token& stop) mutable {
          RunOperator(client_, settings, stop, std::move(socket));
        });
    return port;
  }

  static std::string Fetch(uint16_t port, const std::string& path) {
    RawClient client(port);
    client.Send(fmt::format("GET {} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n", path));
    return client.ReadToEnd();
  }

  [[nodiscard]] static bool Shows(uint16_t port, const std::string& path, const std::string& part) {
    return Eventually([&] { return Fetch(port, path).find(part) != std::string::npos; });
  }

  void Apply(const std::string& ns, const Json& spec) {
    Json resource = kube::Named("demo", ns);
    resource["spec"] = spec;
    ASSERT_OK(client_.Apply(kCluster, resource));
  }

  Json Get(const kube::Kind& kind, const std::string& name = "demo") {
    return client_.Get(kind, {"shop", name}).value_or(nullptr);
  }

  void Refuse(const std::string& plural, int code) {
    server_.Intercept(
        [=](const api_server::Request& request) -> std::optional<api_server::Response> {
          if (request.path.find(plural) == std::string::npos) return std::nullopt;
          return api_server::Failure(code, "", "no");
        });
  }

  api_server::ApiServer server_;
  const kube::Client client_ = server_.NewClient();
  std::vector<std::jthread> replicas_;
};

TEST_F(RunningOperator, IsAliveButNotReadyUntilItsCachesSync) {
  Refuse("secrets", 403);
  const uint16_t port = Start();
  EXPECT_TRUE(Eventually([&] {
    return !testing::Value(Fetch(port, "/metrics"),
                           testing::HasSubstr(R"(watch_errors_total{kind="Secret"} 0)"));
  }));
  EXPECT_THAT(Fetch(port, "/metrics"), testing::HasSubstr(R"({method="GET",code="403"})"));
  EXPECT_THAT(Fetch(port, "/livez"), testing::StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Fetch(port, "/readyz"), testing::StartsWith("HTTP/1.1 503"));
  server_.Intercept(nullptr);
  EXPECT_TRUE(Shows(port, "/readyz", "HTTP/1.1 200"));
}

TEST_F(RunningOperator, AStandbyIsReadyAndShowsNoCluster) {
  Apply("shop", {{"replicas", 5}});
  const uint16_t leader = Start();
  const std::string own = R"({namespace="shop",quorate_cluster="demo")";
  ASSERT_TRUE(Shows(leader, "/metrics", "quorate_cluster_phase" + own + R"(,phase="Creating"} 1)"));
  EXPECT_TRUE(Shows(leader, "/metrics", "quorate_cluster_wanted_voters" + own + "} 5"));
  EXPECT_TRUE(Shows(leader, "/metrics", own + R"(,type="Available",reason="Creating"} 0)"));
  EXPECT_TRUE(Shows(leader, "/metrics", "expiry_timestamp_seconds" + own + R"(,secret="demo-ca")"));

  const uint16_t standby = Start();
  ASSERT_TRUE(Shows(standby, "/readyz", "HTTP/1.1 200"));
  EXPECT_THAT(Fetch(standby, "/metrics"),
              testing::AllOf(testing::HasSubstr("quorate_operator_leader 0"),
                             testing::Not(testing::HasSubstr("demo"))));
}

TEST_F(RunningOperator, ForOneNamespaceAsksForNothingInAnother) {
  Apply("bank", Json::object());
  Apply("shop", {{"podTemplate", {{"imagePullSecrets", Json::parse(R"([{"name": "own"}])")}}}});
  const size_t before = server_.Requests().size();
  Start("shop");
  ASSERT_TRUE(Eventually([&] { return !Get(kube::kPod, "demo-1").is_null(); }));
  EXPECT_EQ(Get(kube::kPod, "demo-1")["spec"]["imagePullSecrets"].dump(),
            R"([{"name":"own"},{"name":"pull"}])");
  const std::vector<api_server::Request> requests = server_.Requests();
  for (size_t i = before; i < requests.size(); ++i) {
    const std::string& path = requests[i].path;
    const bool has_none = path.ends_with("/nodes") || path.ends_with("/persistentvolumes") ||
                          path.ends_with("/storageclasses") || path.find("/leases") != path.npos;
    EXPECT_NE(path.find("/namespaces/shop/") != path.npos, has_none) << path;
  }
}

TEST_F(RunningOperator, KeepsAPodMonitorOnceItsKindIsInstalled) {
  Refuse("podmonitors", 404);
  Apply("shop", {{"monitoring", {{"podMonitor", true}, {"labels", {{"a", "1"}, {"b", "2"}}}}}});
  const uint16_t port = Start();
  ASSERT_TRUE(Eventually([&] {
    return Get(kCluster).dump().find("install the Prometheus operator") != std::string::npos;
  }));
  EXPECT_TRUE(Shows(port, "/metrics", R"(watch_errors_total{kind="PodMonitor"} 0)"));

  server_.Intercept(nullptr);
  ASSERT_TRUE(Eventually([&] { return Label(Get(kube::kPodMonitor), "b") == "2"; }));
  const Json theirs = {{"metadata", {{"labels", {{"theirs", "3"}}}}}};
  ASSERT_OK(client_.Patch(kube::kPodMonitor, {"shop", "demo"}, theirs));
  Apply("shop", {{"monitoring", {{"podMonitor", true}, {"labels", {{"a", "1"}}}}}});
  ASSERT_TRUE(Eventually([&] { return Label(Get(kube::kPodMonitor), "b").empty(); }));
  EXPECT_EQ(Label(Get(kube::kPodMonitor), "a"), "1");
  EXPECT_EQ(Label(Get(kube::kPodMonitor), "theirs"), "3");

  Apply("shop", {{"monitoring", {{"podMonitor", false}}}});
  EXPECT_TRUE(Eventually([&] { return Get(kube::kPodMonitor).is_null(); }));
}

TEST(OperatorMetrics, LivenessFailsOnlyIfTheMainLoopHangs) {
  kube::ManualClock clock;
  OperatorMetrics operator_metrics(clock);
  clock.Advance(1h);
  EXPECT_TRUE(operator_metrics.IsAlive());
  operator_metrics.RecordMainLoop(/*leading=*/false, {});
  clock.Advance(29s);
  EXPECT_TRUE(operator_metrics.IsAlive());
  clock.Advance(2s);
  EXPECT_FALSE(operator_metrics.IsAlive());
}

TEST(OperatorMetrics, AClusterIsUnobservedSinceItsLastGoodPassUntilItIsGone) {
  kube::ManualClock clock;
  OperatorMetrics operator_metrics(clock);
  const auto shown = [&] {
    metrics::Page page;
    operator_metrics.Report(page);
    return page.Text();
  };
  const kube::Key demo{"shop", "demo"};
  operator_metrics.RecordMainLoop(/*leading=*/true, {{demo, "uid"}});
  for (const bool succeeded : {true, false, false}) {
    clock.Advance(4s);
    operator_metrics.RecordPass(demo, succeeded);
    operator_metrics.RecordMainLoop(/*leading=*/true, {{demo, "uid"}});
  }
  EXPECT_THAT(shown(), testing::HasSubstr(R"(quorate_cluster="demo"} 8)"));
  operator_metrics.RecordMainLoop(/*leading=*/true, {});
  EXPECT_THAT(shown(), testing::Not(testing::HasSubstr("demo")));
}

TEST(Expiry, IsOverdueWithAFifthLeftButNoSoonerThanThirtyDaysBeforeTheEnd) {
  using std::chrono::days;
  const std::chrono::sys_seconds now(1'800'000'000s);
  const auto lasting = [&](Duration lifetime) {
    return pki::NewCa("test", now, lifetime)->certificate;
  };
  const auto expiry = [](const render::SecretData& data) {
    return ExpiryOf(render::Secret({}, {}, "secret", data));
  };
  EXPECT_EQ(expiry({{"tls.crt", lasting(10min)}})->overdue, now + 8min);
  EXPECT_EQ(expiry({{"tls.crt", lasting(days(3650))}})->overdue, now + days(3620));
  const auto both = expiry({{"ca.crt", lasting(days(3650))}, {"peer.crt", lasting(days(90))}});
  EXPECT_EQ(both->expires, now + days(90));
  EXPECT_EQ(both->overdue, now + days(72));
  EXPECT_FALSE(expiry({{"password", "x"}, {"tls.crt", "damaged"}}));
}

TEST(Crds, NoneIsAppliedUnlessAllCanBeRead) {
  const api_server::ApiServer server;
  const std::string good = R"({"kind": "CustomResourceDefinition", "metadata": {"name": "a"}})";
  for (const std::string& text : {good, "[" + good + R"(, {"kind": "Pod"}])", "[" + good}) {
    std::istringstream list(text);
    EXPECT_THAT(ApplyCrds(server.NewClient(), list),
                Fails(absl::StatusCode::kInvalidArgument, "JSON array"));
  }
  EXPECT_THAT(server.Requests(), testing::IsEmpty());
  std::istringstream list("\xEF\xBB\xBF[" + good + "]\r\n");
  EXPECT_OK(ApplyCrds(server.NewClient(), list));
  EXPECT_THAT(server.Requests(), testing::SizeIs(1));
}

TEST(Domain, IsFoundInAPodsSearchList) {
  EXPECT_EQ(*FindDomain("nameserver 10.0.0.10\nsearch ops.svc.lab.test svc.lab.test\n", "ops"),
            "lab.test");
  EXPECT_EQ(*FindDomain("search svc.svc.lab.test. svc.lab.test.\r\n", "svc"), "lab.test");
  EXPECT_THAT(FindDomain("search example.com\n", "ops"),
              Fails(absl::StatusCode::kNotFound, "clusterDomain"));
}

TEST(Refusal, OfALearnerThatIsBehindIsNoFailure) {
  const auto failures_after = [](api::Refusal::Reason reason) {
    api::Refusal refusal;
    refusal.set_reason(reason);
    reconcile::StepBackoff backoff(kube::Backoff);
    backoff.Record(model::ChangeMembership{}, act::StatusOfRefusal(refusal), Instant());
    return backoff.Entries(Instant()).size();
  };
  EXPECT_EQ(failures_after(api::Refusal::LEARNER_BEHIND), 0);
  EXPECT_EQ(failures_after(api::Refusal::WOULD_LOSE_QUORUM), 1);
}

}  // namespace
}  // namespace quorate::main
