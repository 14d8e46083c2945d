#include <absl/strings/str_join.h>
#include <sys/resource.h>

#include <random>

#include "tests/member/common/net/server_fixture.h"

namespace quorate::net {
namespace {

using std::chrono::milliseconds;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr int kFloodPieces = 1000;
constexpr size_t kPieceBytes = 64 << 10;

std::string WithoutDates(std::string text) {
  constexpr std::string_view kExample = "date: Sun, 06 Nov 1994 08:49:37 GMT\r\n";
  for (size_t at = text.find("date: "); at != std::string::npos; at = text.find("date: ")) {
    text.erase(at, kExample.size());
  }
  return text;
}

class Http1Test : public ServerFixture {
 protected:
  void Handle(const std::shared_ptr<Exchange>& exchange) override {
    if (exchange->path() == "/flood") {
      exchange->Begin(200, {});
      return Pump(exchange, std::string(kPieceBytes, 'x'), pumped_, kFloodPieces,
                  [](Exchange& done) { done.End({}); });
    }
    AwaitBody(exchange, 1000, [](const std::shared_ptr<Exchange>& whole) {
      whole->Respond(whole->input_ended() ? 200 : 413, {},
                     fmt::format("<{} {} {} {} {}>", whole->method(), whole->path(),
                                 absl::StrJoin(whole->Parameters("q"), "|"),
                                 whole->header("x-note"), whole->input().substr(0, 20)),
                     {});
    });
  }

  void ExpectServing() const {
    RawClient client(port_);
    client.Send("GET /ok HTTP/1.1\r\nHost: h\r\n\r\n");
    EXPECT_THAT(client.ReadThrough(">"), EndsWith("<GET /ok   >"));
  }
};

constexpr std::string_view kThreeRequests =
    "GET /a?q=1&x=2&q=%41+b%&q HTTP/1.1\r\nHost: h\r\nX-Note: hi\r\n\r\n"
    "POST /b HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nbody"
    "POST /c HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    "2\r\nch\r\n3\r\nunk\r\n0\r\n\r\n";

TEST_F(Http1Test, RespondsInOrderHoweverRequestsAreSplit) {
  Start();
  std::mt19937 random(1);
  for (const size_t longest : {1, 3, 10, 40, 1000}) {
    RawClient client(port_);
    for (std::string_view rest = kThreeRequests; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + random() % longest);
      client.Send(piece);
      rest.remove_prefix(piece.size());
      thread_.Run([] {});
    }
    EXPECT_EQ(
        WithoutDates(client.ReadToEnd()),
        "HTTP/1.1 200 OK\r\ncontent-length: 20\r\n\r\n<GET /a 1|A b%| hi >"
        "HTTP/1.1 200 OK\r\ncontent-length: 16\r\n\r\n<POST /b   body>"
        "HTTP/1.1 200 OK\r\ncontent-length: 17\r\nconnection: close\r\n\r\n<POST /c   chunk>");
  }
}

TEST_F(Http1Test, APipelinedRequestWaitsForThePreviousOne) {
  Start();
  RawClient client(port_);
  client.Send("GET /hold HTTP/1.1\r\nHost: h\r\n\r\nGET /next HTTP/1.1\r\nHost: h\r\n\r\n");
  ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr; }));
  thread_.Run([&] { held_->Respond(200, {}, "<held>", {}); });
  EXPECT_THAT(client.ReadThrough(">"), EndsWith("<held>"));
  EXPECT_THAT(client.ReadThrough(">"), EndsWith("<GET /next   >"));
}

TEST_F(Http1Test, Sends100ContinueIfTheClientExpectsIt) {
  Start();
  RawClient client(port_);
  client.Send("POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
  EXPECT_EQ(client.ReadThrough("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  client.Send("x");
  EXPECT_THAT(client.ReadThrough(">"), EndsWith("x>"));
}

TEST_F(Http1Test, ClosesAfterHttp10AndSendsNoBodyForHead) {
  Start();
  RawClient client(port_);
  client.Send("HEAD / HTTP/1.0\r\n\r\n");
  EXPECT_THAT(client.ReadToEnd(), EndsWith("connection: close\r\n\r\n"));
}

TEST_F(Http1Test, RefusesWhatIsMalformedOrTooLarge) {
  Start();
  std::string many_headers = "GET / HTTP/1.1\r\nHost: h\r\n";
  for (int i = 0; i < 20000; ++i) many_headers += "name: value\r\n";
  const std::pair<std::string, const char*> cases[] = {
      {"nonsense\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: -1\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "400"},
      {"POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "400"},
      {"GET /" + std::string(200000, 'a'), "431"},
      {many_headers, "431"},
      {"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 99999999999\r\n\r\n" +
           std::string(8 << 20, 'a'),
       "413"},
  };
  for (const auto& [request, status] : cases) {
    RawClient client(port_);
    client.Send(request);
    EXPECT_THAT(client.ReadToEnd(), StartsWith(fmt::format("HTTP/1.1 {}", status)))
        << request.substr(0, 60);
  }
  ExpectServing();
}

TEST_F(Http1Test, SurvivesMutatedRequests) {
  Start();
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    std::string request(kThreeRequests);
    for (int i = 0; i < 3; ++i) request[random() % request.size()] = static_cast<char>(random());
    RawClient(port_).Send(request);
  }
  ExpectServing();
  EXPECT_TRUE(thread_.Await([&] { return server_->connection_count() == 0; }));
}

TEST_F(Http1Test, EndsSilentConnectionsAndHalfSentRequests) {
  Start({.handshake_time = milliseconds(1000), .request_time = milliseconds(100)});
  RawClient silent(port_);
  for (const char* half :
       {"GET / HT", "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nx"}) {
    RawClient client(port_);
    client.Send(half);
    EXPECT_THAT(client.ReadToEnd(), StartsWith("HTTP/1.1 408"));
  }
  EXPECT_EQ(silent.ReadToEnd(), "");
}

TEST_F(Http1Test, HoldsAStreamBackForASlowReaderAndServesOthers) {
  Start();
  RawClient slow(port_);
  slow.Send("GET /flood HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(slow.ReadThrough("\r\n\r\n"), HasSubstr("transfer-encoding: chunked"));
  ExpectServing();
  EXPECT_LT(thread_.Run([&] { return pumped_; }), kFloodPieces);
  const size_t chunk_bytes = std::string_view("10000\r\n\r\n").size() + kPieceBytes;
  EXPECT_EQ(slow.ReadToEnd().size(), kFloodPieces * chunk_bytes + std::strlen("0\r\n\r\n"));
}

TEST_F(Http1Test, HoldsTheClientBackUntilItsInputIsConsumed) {
  constexpr size_t kBody = 8 << 20;
  Start({.input_bytes = 1000});
  const RawClient client(port_);
  const std::jthread sender([&] {
    client.Send(fmt::format("POST /hold HTTP/1.1\r\nHost: h\r\nContent-Length: {}\r\n\r\n", kBody));
    client.Send(std::string(kBody, 'x'));
  });
  size_t consumed = 0;
  size_t most = 0;
  EXPECT_TRUE(thread_.Await([&] {
    if (!held_) return false;
    most = std::max(most, held_->input().size());
    consumed += held_->input().size();
    held_->Consume(held_->input().size());
    return held_->input_ended();
  }));
  EXPECT_EQ(consumed, kBody);
  EXPECT_LT(most, 256 << 10);
}

TEST_F(Http1Test, TellsAHandlerThatItsClientHasGone) {
  Start({.request_time = milliseconds(1000), .half_closed_time = {}});
  bool woken = false;
  {
    const RawClient client(port_);
    client.Send("GET /hold HTTP/1.1\r\nHost: h\r\n\r\n");
    ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr; }));
    thread_.Run([&] { held_->Await([&] { woken = true; }); });
  }
  EXPECT_TRUE(thread_.Await([&] { return woken && held_->closed(); }));
  thread_.Run([&] { held_->Respond(200, {}, "too late", {}); });
  ExpectServing();
}

TEST_F(Http1Test, DrainingCompletesRequestsInProgress) {
  Start();
  RawClient client(port_);
  client.Send("GET /hold HTTP/1.1\r\nHost: h\r\n\r\n");
  ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr; }));
  thread_.Run([&] { server_->Drain(); });
  thread_.Run([&] { held_->Respond(200, {}, "last", {}); });
  EXPECT_THAT(client.ReadToEnd(), EndsWith("connection: close\r\n\r\nlast"));
}

TEST_F(Http1Test, RefusesConnectionsPastTheLimit) {
  Start({.connections = 1, .request_time = milliseconds(1000), .half_closed_time = {}});
  {
    const RawClient first(port_);
    first.Send("GET /hold HTTP/1.1\r\nHost: h\r\n\r\n");
    ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr; }));
    RawClient second(port_);
    second.Send("GET / HTTP/1.1\r\nHost: h\r\n\r\n");
    EXPECT_EQ(second.ReadToEnd(), "");
  }
  ASSERT_TRUE(thread_.Await([&] { return server_->connection_count() == 0; }));
  ExpectServing();
}

TEST_F(Http1Test, AcceptsAgainAfterRunningOutOfDescriptors) {
  Start();
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  std::optional<RawClient> client;
  thread_.Run([&] {
    client.emplace(port_);
    const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  });
  client->Send("GET /late HTTP/1.1\r\nHost: h\r\n\r\n");
  for (int turn = 0; turn < 10; ++turn) {
    EXPECT_EQ(thread_.Run([&] { return server_->connection_count(); }), 0);
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(client->ReadThrough(">"), EndsWith("<GET /late   >"));
}

}  // namespace
}  // namespace quorate::net
