#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/operator/kube/fixture.h"

namespace quorate::kube {
namespace {

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

class Connection : public KubeTest {
 protected:
  absl::Status Reach(const Config& config) {
    QUORATE_ASSIGN_OR_RETURN(const auto http, Connect(config));
    return Client(http, Options()).List(kPod, {}).status();
  }

  const Config config_ = server_.config();
  const std::string account_dir_ = std::filesystem::path(config_.token_file).parent_path();
};

TEST_F(Connection, UsesWhatAPodIsGiven) {
  const ScopedVariable host("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  const ScopedVariable port("KUBERNETES_SERVICE_PORT",
                            config_.server.substr(config_.server.rfind(':') + 1));
  const Config config = InClusterConfig(account_dir_).value();
  EXPECT_EQ(config.own_namespace, "quorate-system");
  EXPECT_OK(Reach(config));
  EXPECT_THAT(InClusterConfig(account_dir_ + "/none"), Fails(kFailedPrecondition, "mount the"));

  const ScopedVariable ipv6("KUBERNETES_SERVICE_HOST", "::1");
  EXPECT_THAT(InClusterConfig(account_dir_)->server,
              testing::StartsWith("https://kubernetes.default.svc:"));
  const ScopedVariable outside("KUBERNETES_SERVICE_HOST", "");
  EXPECT_THAT(InClusterConfig(account_dir_), Fails(kFailedPrecondition, "in a pod"));
}

TEST_F(Connection, RefusesABadConfigAtOnce) {
  const auto& [server, ca, token, ns] = config_;
  EXPECT_THAT(Connect({"http://127.0.0.1:1", ca, token}), Fails(kInvalidArgument, "https://"));
  EXPECT_THAT(Connect({"no address", ca, token}), Fails(kInvalidArgument, "https://"));
  EXPECT_THAT(Connect({server, token, token}), Fails(kFailedPrecondition, "in PEM"));
  EXPECT_THAT(Connect({server, ca, ca}), Fails(kFailedPrecondition, "one line"));
  EXPECT_THAT(Connect({server, ca, token + "x"}), Fails(kFailedPrecondition, "No such file"));
}

TEST_F(Connection, FollowsTheTokenAsItRotates) {
  ASSERT_OK(client_.List(kPod, {}));
  const std::string first = ReadToken(config_).value();
  server_.RotateToken();
  EXPECT_OK(client_.List(kPod, {}));
  std::ofstream(config_.token_file) << first;
  EXPECT_THAT(client_.List(kPod, {}), Fails(kUnauthenticated, "Unauthorized"));
  std::filesystem::remove(config_.token_file);
  EXPECT_THAT(client_.Create(kPod, Named("a")), Fails(kUnauthenticated, "cannot read"));
}

TEST_F(Connection, ReadsATokenAsEditorsSaveIt) {
  const std::string token = ReadToken(config_).value();
  std::ofstream(config_.token_file) << "\xEF\xBB\xBF" << token << "\r\n";
  EXPECT_OK(client_.List(kPod, {}));
}

TEST_F(Connection, TrustsOnlyTheGivenCaAndNotTheSystems) {
  const ScopedVariable system_cas("SSL_CERT_FILE", config_.ca_file);
  const ApiServer other;
  EXPECT_THAT(Reach({config_.server, other.config().ca_file, config_.token_file}),
              Fails(kUnavailable, "handshake"));
  EXPECT_THAT(server_.Requests(), IsEmpty());
}

TEST_F(Connection, RefusesACertificateForAnotherAddress) {
  const ApiServer misnamed("127.0.0.2");
  EXPECT_THAT(Reach(misnamed.config()), Fails(kUnavailable, "handshake"));
  EXPECT_THAT(misnamed.Requests(), IsEmpty());
}

TEST_F(Connection, FollowsNoRedirect) {
  RespondWith(100, {307, "", {{"Location", config_.server + "/api/v1/secrets"}}});
  EXPECT_THAT(client_.List(kPod, {}), Fails(kUnavailable, "HTTP 307"));
  EXPECT_THAT(server_.Requests(), testing::Each(testing::Field(&Request::path, "/api/v1/pods")));
}

TEST_F(Connection, TimesOutBeforeAndDuringAResponse) {
  const Client short_timeout = client_.With({.timeout = 200ms, .tries = 1, .watch_length = 0s});
  RespondWith(100, kSilence);
  EXPECT_THAT(short_timeout.Get(kPod, {"ns", "a"}), Fails(kUnavailable, "in 200 ms"));
  EXPECT_THAT(short_timeout.Create(kPod, Named("a")), Fails(kUnknown, "in 200 ms"));
  RespondWith(100, {.code = 200, .body = "{", .end = Response::End::kSilence});
  EXPECT_THAT(short_timeout.Get(kPod, {"ns", "a"}), Fails(kUnavailable, "in 200 ms"));
  EXPECT_THAT(short_timeout.Watch(kPod, {}, "1", nullptr), Fails(kUnavailable, "in 200 ms"));
  server_.Intercept(nullptr);
  EXPECT_OK(client_.List(kPod, {}));
}

TEST_F(Connection, AQuietWatchSurvivesTheTimeoutOfOtherCalls) {
  ClientOptions options = Options();
  options.timeout = 1ms;
  std::stop_source stop;
  options.stop = stop.get_token();
  const std::jthread writer([&] {
    EXPECT_TRUE(Eventually([&] { return !server_.Requests().empty(); }));
    Create(Named("a"));
  });
  const auto stop_at_first = [&](WatchEventType, const Json&) { stop.request_stop(); };
  EXPECT_THAT(client_.With(options).Watch(kPod, {}, "1", stop_at_first),
              Fails(kCancelled, "stopping"));
}

TEST_F(Connection, AStopEndsAWriteWithAnUnknownOutcomeAndRefusesTheNext) {
  std::stop_source stop;
  server_.Intercept([stop](const Request&) mutable {
    stop.request_stop();
    return kSilence;
  });
  const Client client = client_.With({.timeout = 10min, .stop = stop.get_token()});
  EXPECT_THAT(client.Create(kPod, Named("a")), Fails(kUnknown, "stopping"));
  EXPECT_THAT(client.Create(kPod, Named("b")), Fails(kCancelled, "stopping"));
}

TEST_F(Connection, ServesManyThreadsAndLargeBodies) {
  std::vector<std::jthread> threads;
  for (char letter = 'a'; letter < 'e'; ++letter) {
    threads.emplace_back([this, letter] {
      for (int i = 0; i < 10; ++i) {
        Json object = Named(fmt::format("{}{}", letter, i));
        object["data"] = std::string(i == 0 ? 300'000 : i, letter);
        EXPECT_TRUE(Create(object)["data"] == object["data"]);
      }
    });
  }
}

}  // namespace
}  // namespace quorate::kube
