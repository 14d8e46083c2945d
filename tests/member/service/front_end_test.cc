// The front end over HTTP/1.1, with a real blank host and handlers that show what reached them.
#include "member/common/rpc/front_end.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>

#include <list>
#include <optional>

#include "member/common/api/kv.pb.h"
#include "member/common/base/errors.h"
#include "member/common/net/http_server.h"
#include "member/engine/rocks_engine.h"
#include "member/peer/transport.h"
#include "member/replica/credentials.h"
#include "member/service/backend.h"
#include "tests/support/loop_thread.h"
#include "tests/support/loopback.h"
#include "tests/support/temp_dir.h"

namespace quorate::service {
namespace {

using etcdserverpb::RangeRequest;
using etcdserverpb::RangeResponse;
using testing::HasSubstr;
using testing::StartsWith;

constexpr uint64_t kMaxRequestBytes = 1000;
constexpr size_t kLargeReplyBytes = 1 << 20;

std::string Error(int status, int code, std::string_view message) {
  return fmt::format(R"({0} {{"code":{1},"message":"{2}","error":"{2}"}})", status, code, message);
}

RangeRequest LargeReply() {
  RangeRequest reply;
  reply.mutable_key()->resize(kLargeReplyBytes);
  return reply;
}

class FrontEndTest : public testing::Test {
 protected:
  void SetUp() override {
    router_.Unary<RangeRequest, RangeRequest>(
        "/echo", [this](api::Caller caller, RangeRequest request, auto reply) {
          caller_ = std::move(caller);
          ++echoes_;
          reply(std::move(request));
        });
    router_.Unary<RangeRequest, RangeResponse>(
        "/fail", [](const api::Caller&, const RangeRequest& request, auto reply) {
          reply(absl::Status(static_cast<absl::StatusCode>(request.limit()), request.key()));
        });
    router_.Unary<RangeRequest, RangeResponse>(
        "/drop", [](const api::Caller&, const RangeRequest&, const auto&) {});
    router_.Unary<RangeRequest, RangeRequest>(
        "/large", [](const auto&, const auto&, auto reply) { reply(LargeReply()); });
    router_.ServerStream<RangeRequest, RangeRequest>(
        "/large-stream", [](const auto&, const auto&, rpc::Stream& stream) {
          stream.Send(LargeReply());
          stream.Finish(absl::OkStatus());
          return std::make_unique<rpc::StreamHandler>();
        });
    for (const std::string path : {"/echo", "/fail", "/drop", "/large", "/large-stream"}) {
      router_.AddGatewayPath("/v3" + path, path);
    }
    thread_.Run([this] { Start(); });
  }

  void TearDown() override { thread_.Stop(); }

  void Start() {
    net::EventLoop& loop = thread_.loop();
    host_ = host::Host::Open(
                {.data_dir = folder_.path(), .name = "only"},
                {clock_, SystemDisk(), loop, random_, transport_, engine::OpenRocksEngine}, [] {})
                .value();
    probes_.emplace(loop, host_.get(), std::chrono::minutes(1));
    front_end_.emplace(loop, router_,
                       MemberBackend(*host_, *probes_, {.max_request_bytes = kMaxRequestBytes}));
    server_.emplace(
        loop, net::HttpLimits{.input_bytes = front_end_->max_body_bytes(), .buffers = buffers_},
        [this](const auto& exchange) {
          exchanges_.push_back(exchange);
          front_end_->Serve(listener_, exchange);
        });
    net::Socket socket = ListenOnLoopback();
    port_ = socket.local_address().port();
    server_->Serve(std::move(socket), nullptr);
  }

  void Bootstrap() {
    api::Member self;
    self.set_id(1);
    self.set_role(api::Member::VOTER);
    self.add_peer_urls("http://127.0.0.1:1");
    ASSERT_TRUE(
        thread_.Run([&] { return host_->Bootstrap(ClusterId{1}, MemberId{1}, {self}); }).ok());
    ASSERT_TRUE(thread_.Await([&] { return host_->state() == host::Host::State::kServing; }));
  }

  // The status and the body of the response.
  std::string Ask(std::string_view request, std::string_view body = "",
                  std::string_view headers = "") {
    RawClient client(port_);
    client.Send(
        fmt::format("{} HTTP/1.1\r\nhost: h\r\nconnection: close\r\ncontent-length: {}\r\n{}\r\n{}",
                    request, body.size(), headers, body));
    head_ = client.ReadThrough("\r\n\r\n");
    return head_.substr(std::strlen("HTTP/1.1 "), 4) + client.ReadToEnd();
  }

  // No large message is converted until the promise is kept or destroyed.
  std::promise<void> OccupyJsonQueue() {
    std::promise<void> release;
    thread_.Run([&] {
      thread_.loop().Offload(
          WorkerQueue::kJson, [busy = release.get_future()] { busy.wait(); }, [] {});
    });
    return release;
  }

  std::string CallerFor(std::string_view headers) {
    EXPECT_EQ(Ask("POST /v3/echo", "", headers), "200 {}");
    return thread_.Run([&] { return caller_.ShortDebugString(); });
  }

  LoopThread thread_;
  TempDir folder_;
  SystemClock clock_;
  SystemRandom random_;
  peer::Transport transport_{thread_.loop(), nullptr, std::chrono::hours(1)};
  std::unique_ptr<host::Host> host_;
  const std::shared_ptr<MemoryBudget> buffers_ = std::make_shared<MemoryBudget>();
  std::vector<std::weak_ptr<net::Exchange>> exchanges_;
  rpc::Router router_;
  std::optional<Probes> probes_;
  std::optional<rpc::FrontEnd> front_end_;
  std::optional<net::HttpServer> server_;
  rpc::Listener listener_ = rpc::Listener::kClient;
  uint16_t port_ = 0;
  api::Caller caller_;
  int echoes_ = 0;
  std::string head_;
};

TEST_F(FrontEndTest, TakesEverySpellingOfARequest) {
  for (const char* body : {
           R"({"key":"+/8=","range_end":"YQ==","limit":"5","sort_order":"DESCEND"})",
           R"({"key":"-_8","rangeEnd":"YQ","limit":5,"sortOrder":2,"revision":null})",
           "\xEF\xBB\xBF{\r\n\"key\":\"+/8=\",\"range_end\":\"YQ==\",\"limit\":5,\"sort_order\":2,"
           "\"sort_target\":\"NEW\",\"unknown\":[{}],\"keys_only\":false}\r\n",
       }) {
    EXPECT_EQ(Ask("POST /v3/echo", body),
              R"(200 {"key":"+/8=","range_end":"YQ==","limit":"5","sort_order":"DESCEND"})");
  }
  EXPECT_THAT(head_, HasSubstr("content-type: application/json\r\n"));
  EXPECT_THAT(head_, HasSubstr("access-control-allow-origin: *\r\n"));
}

TEST_F(FrontEndTest, RefusesMalformedJson) {
  const std::string deep = R"({"unknown":)" + std::string(100000, '[');
  for (const std::string_view body :
       {"{", "[]", "7", R"({"key":"not base64!"})", R"({"limit":"x"})", R"({"limit":1e30})",
        "{\"\xff\":", deep.c_str()}) {
    EXPECT_THAT(Ask("POST /v3/echo", body), StartsWith(R"(400 {"code":3,"message":"the body)"))
        << body.substr(0, 30);
  }
}

TEST_F(FrontEndTest, RefusesWhatIsTooLarge) {
  const auto body = [](size_t size) {
    return fmt::format(R"({{"key":"{}"}})", std::string(size, 'A'));
  };
  EXPECT_EQ(Ask("POST /v3/echo", body(800000)),
            Error(429, 8, "grpc: received message larger than max (600004 vs. 525288)"));
  EXPECT_THAT(Ask("POST /v3/echo", body(5 << 20)), StartsWith(R"(429 {"code":8,)"));
}

TEST_F(FrontEndTest, ALargeMessageDoesNotDelaySmallMessages) {
  std::promise<void> release = OccupyJsonQueue();
  const std::string large = fmt::format(R"({{"key":"{}"}})", std::string(400000, 'A'));
  RawClient client(port_);
  client.Send(
      fmt::format("POST /v3/echo HTTP/1.0\r\ncontent-length: {}\r\n\r\n{}", large.size(), large));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Ask("POST /v3/echo"), "200 {}");
  EXPECT_EQ(thread_.Run([&] { return echoes_; }), 10);
  release.set_value();
  EXPECT_TRUE(client.ReadToEnd().ends_with(large));
}

TEST_F(FrontEndTest, BoundsTheLargeRequestsThatWaitToBeParsed) {
  const std::string large = std::string(33 << 10, ' ') + "{}";
  std::promise<void> release = OccupyJsonQueue();
  std::list<RawClient> clients;
  for (int i = 0; i < 128; ++i) {
    clients.emplace_back(port_).Send(
        fmt::format("POST /v3/echo HTTP/1.0\r\ncontent-length: {}\r\n\r\n{}", large.size(), large));
  }
  const auto whole = [](const auto& each) { return !each.expired() && each.lock()->input_ended(); };
  ASSERT_TRUE(thread_.Await([&] { return std::ranges::count_if(exchanges_, whole) == 128; }));
  EXPECT_EQ(Ask("POST /v3/echo", large), Error(500, 2, errors::TooManyRequests.text));
  release.set_value();
  for (RawClient& client : clients) EXPECT_THAT(client.ReadToEnd(), StartsWith("HTTP/1.0 200"));
}

TEST_F(FrontEndTest, AReplyThatWaitsToBePrintedCountsOnce) {
  for (const char* path : {"/v3/large", "/v3/large-stream"}) {
    std::promise<void> release = OccupyJsonQueue();
    RawClient client(port_);
    client.Send(fmt::format("POST {} HTTP/1.0\r\n\r\n", path));
    ASSERT_TRUE(thread_.Await([&] { return buffers_->used() >= kLargeReplyBytes; })) << path;
    EXPECT_LT(thread_.Run([&] { return buffers_->used(); }), kLargeReplyBytes + (64 << 10)) << path;
    release.set_value();
    EXPECT_GT(client.ReadToEnd().size(), kLargeReplyBytes) << path;
    ASSERT_TRUE(thread_.Await([&] { return buffers_->used() < 16 << 10; })) << path;
  }
}

TEST_F(FrontEndTest, MapsErrorsAsEtcdDoes) {
  const std::pair<int, int> statuses[] = {{1, 499},  {2, 500},  {3, 400},  {4, 504},  {5, 404},
                                          {7, 403},  {8, 429},  {9, 400},  {11, 400}, {12, 501},
                                          {13, 500}, {14, 503}, {15, 500}, {16, 401}};
  const std::string text = absl::Base64Escape("a \"b\"\n");
  for (const auto& [code, status] : statuses) {
    EXPECT_EQ(Ask("POST /v3/fail", fmt::format(R"({{"limit":{},"key":"{}"}})", code, text)),
              Error(status, code, R"(a \"b\"\n)"));
  }
  EXPECT_EQ(Ask("POST /v3/drop"), Error(503, 14, "etcdserver: server stopped"));
}

TEST_F(FrontEndTest, RoutesAsEtcdDoes) {
  EXPECT_EQ(Ask("POST /v3beta/echo?x=1"), "200 {}");
  EXPECT_EQ(Ask("OPTIONS /v3/echo"), "200 ");
  EXPECT_EQ(Ask("GET /v3/echo"), Error(501, 12, "Method Not Allowed"));
  EXPECT_EQ(Ask("POST /v3/nothing"), Error(404, 5, "Not Found"));
  EXPECT_EQ(Ask("POST /v3alpha/echo"), "404 404 page not found\n");
  EXPECT_EQ(Ask("POST /v3//echo?x=1"), "307 ");
  EXPECT_THAT(head_, HasSubstr("location: /v3/echo?x=1\r\n"));
  EXPECT_EQ(Ask("POST /health"), "405 Method Not Allowed\n");
  EXPECT_EQ(Ask("GET /version"),
            R"(200 {"etcdserver":"3.7.1","etcdcluster":"3.7.0","storage":"3.7.0"})");
}

TEST_F(FrontEndTest, EstablishesTheCaller) {
  const std::string holder = replica::CallerWithToken("abc.7").ShortDebugString();
  EXPECT_EQ(CallerFor(""), "");
  EXPECT_EQ(CallerFor("Authorization: abc.7\r\n"), holder);
  EXPECT_EQ(CallerFor("Authorization: Bearer abc.7\r\n"), holder);
  EXPECT_EQ(CallerFor("Authorization: other.8\r\nGrpc-Metadata-Token: abc.7\r\n"), holder);
  thread_.Run([&] { listener_ = rpc::Listener::kAdmin; });
  EXPECT_EQ(CallerFor("Authorization: abc.7\r\n"), "trusted: true");
}

TEST_F(FrontEndTest, ChecksTheApiVersionAndTheLeader) {
  constexpr std::string_view kNeedsLeader = "Grpc-Metadata-HasLeader: true\r\n";
  EXPECT_THAT(Ask("POST /v3/echo", "", "Grpc-Metadata-Client-Api-Version: \xff\r\n"),
              HasSubstr(errors::InvalidApiVersion.text));
  EXPECT_THAT(Ask("POST /v3/echo", "", kNeedsLeader), HasSubstr(errors::NoLeader.text));
  Bootstrap();
  EXPECT_EQ(Ask("POST /v3/echo", "", kNeedsLeader), "200 {}");
}

TEST_F(FrontEndTest, ABlankMemberIsAliveButNotReady) {
  EXPECT_EQ(Ask("GET /livez"), "200 ok\n");
  EXPECT_EQ(Ask("GET /livez?verbose"), "200 [+]serializable_read ok\nok\n");
  EXPECT_EQ(Ask("GET /readyz"),
            "503 [+]data_corruption ok\n"
            "[-]serializable_read failed: the member belongs to no cluster yet\n"
            "[-]linearizable_read failed: etcdserver: no leader\n"
            "[+]non_learner ok\n");
  EXPECT_EQ(Ask("GET /readyz?exclude=serializable_read&exclude=linearizable_read"), "200 ok\n");
  EXPECT_EQ(Ask("GET /readyz/non_learner"), "200 ok\n");
  EXPECT_EQ(Ask("GET /readyz/nothing"), "404 404 page not found\n");
  EXPECT_EQ(Ask("GET /health"), "503 {\"health\":\"false\",\"reason\":\"RAFT NO LEADER\"}\n");
  EXPECT_THAT(Ask("GET /health?serializable=true"), StartsWith("503"));
}

TEST_F(FrontEndTest, AServingMemberIsReady) {
  Bootstrap();
  EXPECT_EQ(Ask("GET /readyz"), "200 ok\n");
  EXPECT_EQ(Ask("GET /health"), R"(200 {"health":"true","reason":""})");
}

}  // namespace
}  // namespace quorate::service
