#include "member/common/rpc/http_response.h"

#include <absl/container/inlined_vector.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

namespace quorate::rpc {
namespace {

// Calls `use` with the headers, which are valid only during that call.
void WithHeaders(const net::Exchange& exchange, std::string_view content_type, net::Header extra,
                 const auto& use) {
  absl::InlinedVector<net::Header, 6> headers;
  if (!extra.name.empty()) headers.push_back(extra);
  if (!content_type.empty()) {
    headers.push_back({"content-type", content_type});
    headers.push_back({"x-content-type-options", "nosniff"});
  }
  if (!exchange.allowed_origin().empty()) {
    headers.push_back({"access-control-allow-origin", exchange.allowed_origin()});
    headers.push_back({"access-control-allow-methods", "POST, GET, OPTIONS, PUT, DELETE"});
    headers.push_back({"access-control-allow-headers", "accept, content-type, authorization"});
  }
  use(headers);
}

}  // namespace

void Respond(net::Exchange& exchange, int status, std::string_view content_type, std::string body,
             net::Header extra) {
  WithHeaders(exchange, body.empty() ? "" : content_type, extra, [&](net::Headers headers) {
    exchange.Respond(status, headers, std::move(body), {});
  });
}

void RespondNotFound(net::Exchange& exchange) {
  Respond(exchange, 404, kPlainText, "404 page not found\n");
}

void BeginResponse(net::Exchange& exchange, int status) {
  WithHeaders(exchange, kJson, {}, [&](net::Headers headers) { exchange.Begin(status, headers); });
}

std::string JsonString(std::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(std::string(text));
  std::string json;
  google::protobuf::util::MessageToJsonString(value, &json);
  return json;
}

}  // namespace quorate::rpc
