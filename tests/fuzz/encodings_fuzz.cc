// What a client may wrap a request in: WebSocket frames, gzip and the gateway's JSON.
#include <google/protobuf/util/json_util.h>

#include "member/common/api/kv.pb.h"
#include "member/common/base/quote.h"
#include "member/common/net/websocket_frames.h"
#include "member/common/rpc/gzip.h"
#include "member/common/rpc/json_request.h"
#include "member/common/rpc/json_splitter.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace quorate::fuzz {
namespace {

// The messages and the replies.
Parts ReadFrames(const Parts& pieces) {
  net::WebSocketReader reader;
  Parts read(2);
  std::string waiting;
  for (const std::string& piece : pieces) {
    waiting += piece;
    waiting.erase(0, reader.Read(waiting, read[0], read[1]));
    constexpr size_t kLargestControlFrame = 2 + 4 + 125;
    QUORATE_CHECK(reader.closed() || waiting.size() < kLargestControlFrame, "{} bytes wait",
                  waiting.size());
  }
  return read;
}

// The result does not depend on how the bytes are cut, and no more than a control frame is held
// back.
bool RunWebSocket(std::string_view input) {
  const Parts whole = ReadFrames({std::string(input)});
  const Parts cut = ReadFrames(Cut(input));
  QUORATE_CHECK(whole == cut, "whole={} cut={}", Quoted(Join(whole, "|")), Quoted(Join(cut, "|")));
  QUORATE_CHECK(whole[0].size() <= input.size(), "the messages are longer than their frames");
  return !whole[0].empty();
}

Inputs WebSocketSeeds() {
  // A client's frame is a server's frame with a mask.
  const auto masked = [](std::string header, std::string_view payload) {
    header[1] |= '\x80';
    return header.append("mask").append(payload);
  };
  const auto text = [&](size_t size, bool first, bool last) {
    return masked(net::TextFrameHeader(size, first, last), std::string(size, 'a'));
  };
  return {text(2, true, true) + text(200, true, true) + masked("\x88\x02", "\x6e\x89"),
          text(1, true, false) + masked("\x89\x01", "p") + text(0, false, true)};
}

// The result keeps to the limit, a lower limit only refuses more, and what we compress comes back.
bool RunGzip(std::string_view input) {
  constexpr size_t kLimit = 40'000;
  QUORATE_CHECK(Must(rpc::Gunzip(rpc::Gzip(input), input.size())) == input, "the bytes changed");
  const absl::StatusOr<std::string> plain = rpc::Gunzip(input, kLimit);
  if (!plain.ok() || plain->empty()) return false;
  QUORATE_CHECK(plain->size() <= kLimit, "size={}", plain->size());
  QUORATE_CHECK(absl::IsResourceExhausted(rpc::Gunzip(input, plain->size() - 1).status()),
                "the limit does not hold: size={}", plain->size());
  return true;
}

Inputs GzipSeeds() {
  return {rpc::Gzip(std::string(39'000, 'a')), rpc::Gzip("a") + rpc::Gzip("b")};
}

// Whatever is accepted means the same after protobuf's own printer has written it again.
bool RunJson(std::string_view input) {
  const absl::StatusOr<size_t> size = rpc::JsonSplitter().Next(input);
  etcdserverpb::TxnRequest first;
  if (!size.ok() || !rpc::ParseJsonRequest(input.substr(0, *size), first).ok()) return false;
  std::string printed;
  QUORATE_CHECK(google::protobuf::util::MessageToJsonString(first, &printed).ok(), "no JSON");
  etcdserverpb::TxnRequest second;
  Must(rpc::ParseJsonRequest(printed, second));
  QUORATE_CHECK(first.SerializeAsString() == second.SerializeAsString(), "printed={}", printed);
  return true;
}

Inputs JsonSeeds() {
  return {R"({"compare":[{"key":"-_8","target":"MOD","result":2,"mod_revision":"1.5e1"}]})",
          R"({"x":[{"y":null}],"failure":null,"success":[{"requestPut":{"prev_kv":true}}]})"};
}

}  // namespace

const Target kWebSocket = {"websocket", RunWebSocket, WebSocketSeeds};
const Target kGzip = {"gzip", RunGzip, GzipSeeds};
const Target kJsonRequest = {"json", RunJson, JsonSeeds};

}  // namespace quorate::fuzz
