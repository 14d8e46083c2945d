#include "member/common/rpc/gateway_websocket.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <openssl/sha.h>

#include <algorithm>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/rpc/http_response.h"
#include "member/common/rpc/json_splitter.h"

namespace quorate::rpc {
namespace {

constexpr std::string_view kWebSocketVersion = "13";
constexpr size_t kWebSocketKeyBytes = 16;

bool RefuseHandshake(net::Exchange& exchange, int status, std::string_view cause) {
  Respond(exchange, status, kPlainText, fmt::format("{}\n", cause),
          {"sec-websocket-version", kWebSocketVersion});
  return false;
}

bool OffersOurVersion(const net::Exchange& exchange) {
  const std::vector<absl::string_view> versions =
      absl::StrSplit(AbslView(exchange.header("sec-websocket-version")), absl::ByAnyChar(", \t"));
  return std::ranges::count(versions, AbslView(kWebSocketVersion)) > 0;
}

// RFC 6455, 4.2.2.
std::string AcceptValue(std::string_view key) {
  const std::string text = fmt::format("{}258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return absl::Base64Escape(digest);
}

void AwaitObjectWith(JsonSplitter splitter, const std::shared_ptr<net::Exchange>& exchange,
                     size_t limit, const std::function<void()>& then) {
  if (exchange->closed()) return;
  const absl::StatusOr<size_t> size = splitter.Next(exchange->input());
  if (size.ok() && *size == 0 && exchange->input().size() <= limit && !exchange->Overloads()) {
    return exchange->Await([=] { AwaitObjectWith(splitter, exchange, limit, then); });
  }
  exchange->EndInput();
  then();
}

}  // namespace

bool OpenWebSocket(net::Exchange& exchange) {
  if (exchange.method() != "GET") return RefuseHandshake(exchange, 405, "Method Not Allowed");
  if (!OffersOurVersion(exchange)) {
    return RefuseHandshake(exchange, 400, "Bad Request: Sec-WebSocket-Version must be 13");
  }
  const std::string_view key = exchange.header("sec-websocket-key");
  if (std::string nonce;
      !absl::Base64Unescape(AbslView(key), &nonce) || nonce.size() != kWebSocketKeyBytes) {
    return RefuseHandshake(exchange, 400,
                           "Bad Request: Sec-WebSocket-Key must be 16 bytes in base64");
  }
  const std::string accept = AcceptValue(key);
  if (exchange.header("sec-websocket-protocol").starts_with("Bearer")) {
    exchange.SwitchToWebSocket(
        {{"sec-websocket-accept", accept}, {"sec-websocket-protocol", "Bearer"}});
  } else {
    exchange.SwitchToWebSocket({{"sec-websocket-accept", accept}});
  }
  return !exchange.closed();
}

std::string_view WebSocketToken(const net::Exchange& exchange) {
  const std::string_view cookies = IsFromForeignPage(exchange) ? "" : exchange.header("cookie");
  for (absl::string_view cookie : absl::StrSplit(AbslView(cookies), ';')) {
    cookie = absl::StripAsciiWhitespace(cookie);
    if (!absl::ConsumePrefix(&cookie, "token=")) continue;
    return StdView(absl::StripSuffix(absl::StripPrefix(cookie, "\""), "\""));
  }
  const std::pair<absl::string_view, absl::string_view> around = absl::StrSplit(
      AbslView(exchange.header("sec-websocket-protocol")), absl::MaxSplits("Bearer,", 1));
  return StdView(absl::StripAsciiWhitespace(around.second));
}

bool IsFromForeignPage(const net::Exchange& exchange) {
  const std::string_view origin = exchange.header("origin");
  const std::string_view host = exchange.header(exchange.is_http2() ? ":authority" : "host");
  return !origin.empty() && exchange.allowed_origin() == "*" &&
         !absl::EndsWithIgnoreCase(AbslView(origin), fmt::format("://{}", host));
}

void AwaitFirstObject(const std::shared_ptr<net::Exchange>& exchange, size_t limit,
                      const std::function<void()>& then) {
  AwaitObjectWith(JsonSplitter(), exchange, limit, then);
}

}  // namespace quorate::rpc
