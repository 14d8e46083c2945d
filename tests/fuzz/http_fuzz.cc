// The bytes of a connection, to our HTTP server and to our gRPC client.
#include <fmt/format.h>

#include <array>

#include "member/common/base/quote.h"
#include "member/common/net/grpc_channel.h"
#include "member/common/net/http_server.h"
#include "tests/fuzz/http2_frames.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/wire.h"

namespace quorate::fuzz {
namespace {

constexpr size_t kMaxBodyBytes = 1 << 20;

// The requests that reached the handler complete.
Parts Requests(const Parts& pieces) {
  Parts requests;
  const auto answer = [&](const std::shared_ptr<net::Exchange>& exchange) {
    requests.push_back(fmt::format("{} {} {} {} {}", exchange->method(), exchange->path(),
                                   fmt::join(exchange->Parameters("q"), "&"),
                                   exchange->header("token"), exchange->input()));
    const std::string body(exchange->input());
    exchange->Consume(body.size());
    if (exchange->method() != "PUT") return exchange->Respond(200, {}, body, {});
    exchange->Begin(200, {});
    exchange->Write(body);
    exchange->End({{"grpc-status", "0"}});
  };
  Wire wire;
  net::HttpServer server(wire.loop(), {}, [&](const auto& exchange) {
    net::AwaitBody(exchange, kMaxBodyBytes, answer);
  });
  server.Serve(wire.Listening(), nullptr);
  wire.Send(pieces);
  return requests;
}

// HTTP/1.1 gives the same requests however the bytes are cut. Over HTTP/2, a reset or an error that
// arrives together with a request may overtake it.
bool RunHttp(std::string_view input) {
  Parts whole = Requests({std::string(input)});
  Parts cut = Requests(Cut(input));
  bool agree = whole == cut;
  if (input.starts_with("PRI * ")) {
    std::ranges::sort(whole);
    std::ranges::sort(cut);
    agree = std::ranges::includes(cut, whole);
  }
  QUORATE_CHECK(agree, "whole={} cut={}", Quoted(Join(whole, "|")), Quoted(Join(cut, "|")));
  return !whole.empty();
}

Inputs HttpSeeds() {
  const auto head = [](uint32_t stream, std::string_view method, bool last) {
    return HeadersFrame(stream,
                        {{":method", method},
                         {":scheme", "http"},
                         {":authority", "a"},
                         {":path", "/a?q=%41"},
                         {"token", "t"}},
                        last);
  };
  const std::string head_of_post =
      "POST /v3 HTTP/1.1\r\nHost: h\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";
  const std::string head_of_put = "PUT / HTTP/1.1\r\nHost: h\r\ntransfer-encoding: chunked\r\n\r\n";
  return {"GET /health?q=a+b&q=%2F HTTP/1.1\r\nHost: h\r\nToken: t\r\n\r\nHEAD / HTTP/1.0\r\n\r\n",
          head_of_post + "{}GET / HTTP/1.1\r\nHost: h\r\n\r\n",
          head_of_put + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nt: v\r\n\r\n" +
              "GET / HTTP/1.1\r\nHost: h\r\nconnection: close\r\n\r\n",
          ClientPreface() + head(1, "HEAD", true) + PingFrame(),
          ClientPreface() + head(1, "POST", false) + head(3, "PUT", false) +
              head(5, "POST", false) + DataFrame(3, "a", false) + DataFrame(1, "b", true) +
              CancelFrame(5) + HeadersFrame(3, {{"trailer", "v"}}, true)};
}

void EchoAsItArrives(const std::shared_ptr<net::Exchange>& exchange) {
  if (exchange->closed()) return;
  const std::string piece(exchange->input());
  exchange->Consume(piece.size());
  exchange->Write(piece);
  if (exchange->input_ended()) return exchange->End({});
  exchange->Await([exchange] { EchoAsItArrives(exchange); });
}

// The limits are so low that short inputs pass them. The server closes a connection whose client
// has gone, an exchange can be used after that, and the budget gets all its memory back.
bool RunHttpLimits(std::string_view input) {
  const net::HttpLimits limits = {.header_bytes = 300,
                                  .input_bytes = 32,
                                  .streams = 3,
                                  .buffers = std::make_shared<MemoryBudget>(12 << 10)};
  std::vector<std::shared_ptr<net::Exchange>> kept;
  {
    Wire wire;
    const auto answer_later = [&](const std::shared_ptr<net::Exchange>& exchange) {
      const std::string body(200 * exchange->input().size(), 'a');
      wire.loop().Defer([exchange, body] { exchange->Respond(200, {}, body, {}); });
    };
    const auto refuse = [](net::Exchange& exchange) { exchange.Respond(429, {}, "", {}); };
    net::HttpServer server(wire.loop(), limits, [&](const auto& exchange) {
      kept.push_back(exchange);
      if (exchange->method() != "PUT") {
        return net::AwaitBody(exchange, limits.input_bytes, answer_later, refuse);
      }
      exchange->KeepOpen();
      exchange->Begin(200, {});
      EchoAsItArrives(exchange);
    });
    server.Serve(wire.Listening(), nullptr);
    wire.Send(Cut(input));
    QUORATE_CHECK(server.connection_count() == 0, "a connection has outlived its client");
  }
  for (const std::shared_ptr<net::Exchange>& exchange : kept) {
    QUORATE_CHECK(exchange->closed(), "an exchange has outlived its connection");
    exchange->Consume(exchange->input().size());
    exchange->Write("late");
    exchange->End({});
  }
  const bool served = !kept.empty();
  kept.clear();
  QUORATE_CHECK(limits.buffers->used() == 0, "{} bytes are still counted", limits.buffers->used());
  return served;
}

struct CallOutcome {
  Parts messages;
  std::vector<absl::Status> ends;
};

std::array<CallOutcome, 2> Outcomes(const Parts& pieces) {
  std::array<CallOutcome, 2> outcomes;
  Wire wire;
  net::GrpcChannel channel(wire.loop(), wire.Accepted(), nullptr, "server:1", 100);
  for (CallOutcome& outcome : outcomes) {
    const auto call = std::make_shared<net::ClientCall>(
        "/method", net::ClientCall::Metadata(),
        [&](std::string_view message) {
          QUORATE_CHECK(outcome.ends.empty(), "a message after the call's end");
          outcome.messages.emplace_back(message);
        },
        [&](const absl::Status& status) { outcome.ends.push_back(status); });
    call->Send("request");
    if (&outcome == outcomes.data()) call->HalfClose();
    channel.Start(call);
  }
  wire.Send(pieces);
  return outcomes;
}

// Each call ends exactly once, and however the bytes are cut, it gets the same messages until then.
bool RunChannel(std::string_view input) {
  const auto whole = Outcomes({std::string(input)});
  const auto cut = Outcomes(Cut(input));
  for (size_t i = 0; i < whole.size(); ++i) {
    QUORATE_CHECK(whole[i].ends.size() == 1 && cut[i].ends.size() == 1, "call={} whole={} cut={}",
                  i, whole[i].ends.size(), cut[i].ends.size());
    const Parts &a = whole[i].messages, &b = cut[i].messages;
    QUORATE_CHECK(Begins(a, b) || Begins(b, a), "call {} got other messages", i);
  }
  return whole[0].ends[0].ok();
}

Inputs ChannelSeeds() {
  const auto head = [](uint32_t stream) {
    return HeadersFrame(stream, {{":status", "200"}}, false);
  };
  const std::string first = ServerPreface() + head(1) + DataFrame(1, GrpcFrame("one"), false) +
                            HeadersFrame(1, {{"grpc-status", "0"}}, true);
  return {first + CancelFrame(3),
          first + head(3) + DataFrame(3, GrpcFrame("two") + GrpcFrame(""), false) + PingFrame() +
              HeadersFrame(3, {{"grpc-status", "14"}, {"grpc-message", "100%25"}}, true)};
}

}  // namespace

const Target kHttp = {"http", RunHttp, HttpSeeds};
const Target kHttpLimits = {"http-limits", RunHttpLimits, HttpSeeds};
const Target kChannel = {"channel", RunChannel, ChannelSeeds};

}  // namespace quorate::fuzz
