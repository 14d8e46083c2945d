#include "member/service/respond.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

namespace quorate::service {

void Respond(net::Exchange& exchange, int status, std::string_view content_type, std::string body) {
  exchange.Respond(status,
                   {{"content-type", content_type},
                    {"x-content-type-options", "nosniff"},
                    {"access-control-allow-origin", "*"},
                    {"access-control-allow-methods", "POST, GET, OPTIONS, PUT, DELETE"},
                    {"access-control-allow-headers", "accept, content-type, authorization"}},
                   std::move(body), {});
}

std::string JsonString(std::string_view text) {
  google::protobuf::StringValue value;
  value.set_value(std::string(text));
  std::string json;
  google::protobuf::util::MessageToJsonString(value, &json);
  return json;
}

}  // namespace quorate::service
