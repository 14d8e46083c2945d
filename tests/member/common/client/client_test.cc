// The client against grpc++'s own server.
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <mutex>

#include "member/common/client/member_poller.h"
#include "member/common/client/methods.h"
#include "operator/pki/pki.h"
#include "tests/support/eventually.h"
#include "tests/support/matchers.h"

namespace quorate::client {
namespace {

using namespace std::chrono_literals;

// A deadline that no test waits for.
constexpr Duration kNever = 10min;

pki::KeyPair NewCa() { return *pki::NewCa("test", SystemClock().Wall(), 1h); }

pki::KeyPair Issue(const pki::KeyPair& ca, const std::string& name) {
  return *pki::Issue(ca, {.common_name = name, .dns_names = {name}, .lifetime = 1h},
                     SystemClock().Wall());
}

// Responds to Inspect with its name, and refuses any other call.
class FakeMember final : public grpc::CallbackGenericService {
 public:
  FakeMember(const pki::KeyPair& ca, const std::string& name, int port = 0) : name_(name) {
    const pki::KeyPair own = Issue(ca, name);
    grpc::SslServerCredentialsOptions tls(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    tls.pem_root_certs = ca.certificate;
    tls.pem_key_cert_pairs = {{own.key, own.certificate}};
    server_ = grpc::ServerBuilder()
                  .AddListeningPort(fmt::format("127.0.0.1:{}", port),
                                    grpc::SslServerCredentials(tls), &port_)
                  .RegisterCallbackGenericService(this)
                  .BuildAndStart();
  }

  ~FakeMember() override {
    Release();
    server_->Shutdown();
  }

  Endpoint endpoint() const { return {"127.0.0.1", port_, name_}; }

  // Calls get no response until Release.
  void Hold() {
    const std::lock_guard lock(mutex_);
    holding_ = true;
  }

  size_t held() {
    const std::lock_guard lock(mutex_);
    return held_.size();
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    holding_ = false;
    for (Call* call : std::exchange(held_, {})) call->Answer();
  }

 private:
  struct Call final : grpc::ServerGenericBidiReactor {
    void Answer() { StartWriteAndFinish(&reply, {}, grpc::Status::OK); }
    void OnDone() override { delete this; }
    grpc::ByteBuffer reply;
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    auto* call = new Call;
    if (context->method() != kInspect.path) {
      call->Finish({grpc::FAILED_PRECONDITION, "not now"});
      return call;
    }
    admin::v1::InspectResponse response;
    response.set_name(name_);
    const grpc::Slice bytes(response.SerializeAsString());
    call->reply = grpc::ByteBuffer(&bytes, 1);
    const std::lock_guard lock(mutex_);
    holding_ ? held_.push_back(call) : call->Answer();
    return call;
  }

  const std::string name_;
  int port_ = 0;
  std::mutex mutex_;
  bool holding_ = false;
  std::vector<Call*> held_;
  std::unique_ptr<grpc::Server> server_;
};

class Client : public testing::Test {
 protected:
  Dispatcher dispatcher_;
  const pki::KeyPair authority_ = NewCa();
  const pki::KeyPair own_ = Issue(authority_, "operator");
  const Credentials credentials_{authority_.certificate, own_.certificate, own_.key};
  FakeMember one_{authority_, "one.test"};
};

TEST_F(Client, DialsAnAddressAndGetsATypedResponse) {
  const auto answer =
      Connection(dispatcher_, one_.endpoint(), credentials_).Call(kInspect, {}, kNever);
  ASSERT_OK(answer);
  EXPECT_EQ(answer->name(), "one.test");
}

TEST_F(Client, PassesOnTheMembersError) {
  EXPECT_THAT(Connection(dispatcher_, one_.endpoint(), credentials_).Call(kJoin, {}, kNever),
              Fails(absl::StatusCode::kFailedPrecondition, "not now"));
}

TEST_F(Client, RefusesAnotherMemberAtTheAddress) {
  Endpoint endpoint = one_.endpoint();
  endpoint.name = "two.test";
  EXPECT_THAT(Connection(dispatcher_, endpoint, credentials_).Call(kInspect, {}, kNever),
              Fails(absl::StatusCode::kUnavailable, ""));
}

TEST_F(Client, RefusesAMemberOfAnotherCa) {
  Credentials credentials = credentials_;
  credentials.ca = NewCa().certificate;
  EXPECT_THAT(Connection(dispatcher_, one_.endpoint(), credentials).Call(kInspect, {}, kNever),
              Fails(absl::StatusCode::kUnavailable, ""));
}

TEST_F(Client, TrustsEachCaOfABundle) {
  Credentials credentials = credentials_;
  credentials.ca = NewCa().certificate + authority_.certificate;
  EXPECT_OK(Connection(dispatcher_, one_.endpoint(), credentials).Call(kInspect, {}, kNever));
}

TEST_F(Client, SaysWhichOfItsCredentialsIsUnusable) {
  const auto call = [&](const std::string& certificate, const std::string& key) {
    return Connection(dispatcher_, one_.endpoint(), {authority_.certificate, certificate, key})
        .Call(kInspect, {}, kNever);
  };
  constexpr auto kUnavailable = absl::StatusCode::kUnavailable;
  EXPECT_THAT(call("", own_.key), Fails(kUnavailable, "certificate is not in PEM"));
  EXPECT_THAT(call(own_.certificate, "text"), Fails(kUnavailable, "key is unusable"));
  EXPECT_THAT(call(own_.certificate, authority_.key), Fails(kUnavailable, "key is unusable"));
}

TEST_F(Client, DialsAgainAfterTheMemberHasRestarted) {
  std::optional<FakeMember> two(std::in_place, authority_, "two.test");
  const Endpoint endpoint = two->endpoint();
  const Connection connection(dispatcher_, endpoint, credentials_);
  EXPECT_OK(connection.Call(kInspect, {}, kNever));
  two.reset();
  EXPECT_FALSE(connection.Call(kInspect, {}, kNever).ok());
  two.emplace(authority_, "two.test", endpoint.port);
  EXPECT_OK(connection.Call(kInspect, {}, kNever));
}

TEST_F(Client, ACallOutlivesItsConnection) {
  one_.Hold();
  std::atomic<bool> answered = false;
  Connection(dispatcher_, one_.endpoint(), credentials_)
      .Start(kInspect, {}, kNever, [&](const auto& answer) { answered = answer.ok(); });
  ASSERT_TRUE(Eventually([&] { return one_.held() == 1; }));
  one_.Release();
  EXPECT_TRUE(Eventually([&] { return answered.load(); }));
}

TEST_F(Client, GivesUpAtTheDeadline) {
  one_.Hold();
  EXPECT_THAT(Connection(dispatcher_, one_.endpoint(), credentials_).Call(kInspect, {}, 50ms),
              Fails(absl::StatusCode::kDeadlineExceeded, ""));
}

TEST_F(Client, APollerCallsAllMembersInParallel) {
  FakeMember two(authority_, "two.test");
  one_.Hold();
  two.Hold();
  const std::jthread releaser([&] {
    EXPECT_TRUE(Eventually([&] { return one_.held() == 1 && two.held() == 1; }));
    one_.Release();
    two.Release();
  });
  MemberPoller poller(dispatcher_, kNever, [] {});
  const auto answers =
      poller.Inspect({{"one", one_.endpoint()}, {"two", two.endpoint()}}, credentials_);
  EXPECT_EQ(answers.at("one")->name(), "one.test");
  EXPECT_EQ(answers.at("two")->name(), "two.test");
}

TEST_F(Client, APollerDoesNotWaitForASilentMemberAndReportsItsReturn) {
  std::optional<FakeMember> two(std::in_place, authority_, "two.test");
  const std::map<std::string, Endpoint> members = {{"one", one_.endpoint()},
                                                   {"two", two->endpoint()}};
  std::atomic<bool> returned = false;
  MemberPoller poller(dispatcher_, kNever, [&] { returned = true; });
  two.reset();
  EXPECT_FALSE(poller.Inspect(members, credentials_).at("two").ok());

  two.emplace(authority_, "two.test", members.at("two").port);
  two->Hold();
  for (int round = 0; round < 3; ++round) {
    const auto answers = poller.Inspect(members, credentials_);
    EXPECT_OK(answers.at("one"));
    EXPECT_FALSE(answers.at("two").ok());
  }
  ASSERT_TRUE(Eventually([&] { return two->held() == 1; }));
  EXPECT_FALSE(returned);
  two->Release();
  ASSERT_TRUE(Eventually([&] { return returned.load(); }));
  EXPECT_OK(poller.Inspect(members, credentials_).at("two"));
}

TEST_F(Client, APollerFollowsAMemberToItsNewAddress) {
  MemberPoller poller(dispatcher_, kNever, [] {});
  EXPECT_EQ(poller.Inspect({{"it", one_.endpoint()}}, credentials_).at("it")->name(), "one.test");
  const FakeMember two(authority_, "two.test");
  EXPECT_EQ(poller.Inspect({{"it", two.endpoint()}}, credentials_).at("it")->name(), "two.test");
  poller.Inspect({}, credentials_);
  EXPECT_EQ(poller.ConnectionTo("it"), nullptr);
}

}  // namespace
}  // namespace quorate::client
