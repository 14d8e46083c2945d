// The body of a call: gRPC's framing, and the gateway's JSON with its splitting of streams.
#include <google/protobuf/util/json_util.h>

#include "member/common/api/kv.pb.h"
#include "member/common/base/quote.h"
#include "member/common/net/http_server.h"
#include "member/common/rpc/front_end.h"
#include "tests/fuzz/http2_frames.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/wire.h"
#include "tests/support/from_text.h"

namespace quorate::fuzz {
namespace {

using etcdserverpb::TxnRequest;

constexpr size_t kMaxMessageBytes = 400;

// The input's first byte chooses one.
constexpr std::string_view kCallPaths[] = {"/stream", "/unary", "/v3/stream", "/v3/unary"};

struct Served {
  // As the handler got them, and encoded again.
  Parts requests;
  Payloads response;

  bool operator==(const Served&) const = default;
};

class Echo final : public rpc::StreamHandler {
 public:
  Echo(rpc::Stream& stream, Parts& requests) : stream_(stream), requests_(requests) {}

  void OnRequest(google::protobuf::Message& request) override {
    requests_.push_back(request.SerializeAsString());
    stream_.Send(request);
  }
  void OnHalfClose() override { stream_.Finish(absl::OkStatus()); }

 private:
  rpc::Stream& stream_;
  Parts& requests_;
};

rpc::Router EchoRouter(Parts& requests) {
  rpc::Router router;
  router.Unary<TxnRequest, TxnRequest>(
      "/unary", [&](const api::Caller&, const TxnRequest& request, auto reply) {
        requests.push_back(request.SerializeAsString());
        reply(request);
      });
  router.BidiStream<TxnRequest, TxnRequest>(
      "/stream", [&](const api::Caller&, rpc::Stream& stream) -> rpc::Router::OpenResult {
        return std::make_unique<Echo>(stream, requests);
      });
  for (const std::string path : {"/unary", "/stream"}) {
    router.AddGatewayPath("/v3" + path, path);
  }
  return router;
}

Served Serve(std::string_view path, const Parts& body) {
  const std::string_view type = path.starts_with("/v3/") ? "application/json" : "application/grpc";
  Parts pieces = {ClientPreface() + HeadersFrame(1,
                                                 {{":method", "POST"},
                                                  {":scheme", "http"},
                                                  {":authority", "a"},
                                                  {":path", path},
                                                  {"content-type", type}},
                                                 false)};
  for (const std::string& piece : body) pieces.push_back(DataFrame(1, piece, false));
  pieces.back() += DataFrame(1, "", true);

  Served served;
  const rpc::Router router = EchoRouter(served.requests);
  Wire wire;
  rpc::FrontEnd front_end(wire.loop(), router,
                          {.has_leader = [] { return true; },
                           .max_message_bytes = kMaxMessageBytes,
                           .election_timeout = std::chrono::hours(1)});
  net::HttpServer server(wire.loop(), {}, [&](const auto& exchange) {
    front_end.Serve(rpc::Listener::kClient, exchange);
  });
  server.Serve(wire.Listening(), nullptr);
  wire.Send(pieces);
  QUORATE_CHECK(!wire.closed_by_peer(), "one call's body has ended the whole connection");
  served.response = PayloadsOf(wire.received());
  QUORATE_CHECK(!served.response.headers.empty(), "the call was not answered");
  return served;
}

// What a gRPC stream must deliver: the messages before the first malformed one.
Parts GrpcMessages(std::string_view body) {
  Parts messages;
  while (body.size() >= 5 && body.starts_with(std::string(3, '\0'))) {
    const size_t size = 256 * static_cast<uint8_t>(body[3]) + static_cast<uint8_t>(body[4]);
    TxnRequest request;
    if (size > kMaxMessageBytes || 5 + size > body.size()) break;
    if (!request.ParseFromString(std::string(body.substr(5, size)))) break;
    messages.push_back(request.SerializeAsString());
    body.remove_prefix(5 + size);
  }
  return messages;
}

// Every call gets a response, with the same bytes however its body is split.
bool RunCalls(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view path = kCallPaths[static_cast<uint8_t>(input[0]) % std::size(kCallPaths)];
  const std::string body(input.substr(1));
  const Served whole = Serve(path, {body});
  const Served cut = Serve(path, Cut(body));
  QUORATE_CHECK(whole == cut, "whole={} cut={}", Quoted(whole.response.data),
                Quoted(cut.response.data));
  if (path == "/stream") {
    QUORATE_CHECK(whole.requests == GrpcMessages(body), "delivered={}", whole.requests.size());
    std::string echoes;
    for (const std::string& request : whole.requests) echoes += GrpcFrame(request);
    QUORATE_CHECK(whole.response.data == echoes, "answered={}", Quoted(whole.response.data));
  }
  return !whole.requests.empty();
}

std::string JsonOf(const TxnRequest& txn) {
  std::string json;
  QUORATE_CHECK(google::protobuf::util::MessageToJsonString(txn, &json).ok(), "no JSON");
  return json;
}

TxnRequest NestedTxn(int depth) {
  TxnRequest txn;
  if (depth > 0) *txn.add_success()->mutable_request_txn() = NestedTxn(depth - 1);
  return txn;
}

// The last two are nested as deeply as docs/limits.md allows, which mutations would never reach.
Inputs CallSeeds() {
  const auto txn = FromText<TxnRequest>(R"(
      compare { key: 'a' target: MOD result: LESS mod_revision: 7 }
      success { request_txn { failure { request_put { key: 'a' value: 'b' prev_kv: true } } } })");
  const std::string frame = GrpcFrame(txn.SerializeAsString());
  const std::string json = JsonOf(txn);
  return {'\0' + frame + GrpcFrame("") + frame,
          '\1' + frame,
          "\2\xEF\xBB\xBF" + json + "\r\n" + R"({"x":["}\"\\",1.5e3,null,"\u00e9"]}{})",
          '\3' + json,
          '\0' + GrpcFrame(NestedTxn(48).SerializeAsString()),
          '\2' + JsonOf(NestedTxn(30))};
}

}  // namespace

const Target kCalls = {"calls", RunCalls, CallSeeds};

}  // namespace quorate::fuzz
