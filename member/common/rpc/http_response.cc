#include "member/common/rpc/http_response.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

namespace quorate::rpc {
namespace {

// Calls `use` with the headers, which are valid only during that call.
void WithHeaders(const net::Exchange& exchange, std::string_view content_type, const auto& use) {
  use(net::Headers{{"content-type", content_type},
                   {"x-content-type-options", "nosniff"},
                   {"access-control-allow-origin", exchange.allowed_origin()},
                   {"access-control-allow-methods", "POST, GET, OPTIONS, PUT, DELETE"},
                   {"access-control-allow-headers", "accept, content-type, authorization"}});
}

}  // namespace

void Respond(net::Exchange& exchange, int status, std::string_view content_type, std::string body) {
  WithHeaders(exchange, content_type, [&](net::Headers headers) {
    exchange.Respond(status, headers, std::move(body), {});
  });
}

void RespondNotFound(net::Exchange& exchange) {
  Respond(exchange, 404, kPlainText, "404 page not found\n");
}

void BeginResponse(net::Exchange& exchange, int status) {
  WithHeaders(exchange, kJson, [&](net::Headers headers) { exchange.Begin(status, headers); });
}

std::string JsonString(std::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(std::string(text));
  std::string json;
  google::protobuf::util::MessageToJsonString(value, &json);
  return json;
}

}  // namespace quorate::rpc
