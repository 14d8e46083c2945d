#include "member/peer/http_check.h"

#include "member/common/base/version_json.h"
#include "member/common/net/http1_head.h"

namespace quorate::peer {
namespace {

constexpr size_t kMaxCheckBytes = 8 << 10;

std::string CheckResponse(const net::RequestHead& request, int status, std::string_view headers,
                          std::string_view body) {
  std::string response;
  net::AppendStatusLine(status, request.is_http10, response);
  return response + fmt::format("{}content-length: {}\r\nconnection: close\r\n\r\n{}", headers,
                                body.size(), request.method == "HEAD" ? "" : body);
}

}  // namespace

std::optional<std::string> AnswerHttpCheck(std::string_view bytes, absl::Time now) {
  const auto parsed = net::ParseRequestHead(bytes, kMaxCheckBytes);
  if (std::holds_alternative<net::IncompleteHead>(parsed)) return "";
  const auto* request = std::get_if<net::RequestHead>(&parsed);
  if (request == nullptr) return std::nullopt;
  const std::string path = request->target.substr(0, request->target.find('?'));
  const std::string plain_text = "content-type: text/plain; charset=utf-8\r\n";
  if (path == "/raft/probing") {
    const std::string health =
        fmt::format(R"({{"OK":true,"Now":"{}"}})",
                    absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", now, absl::UTCTimeZone()));
    return CheckResponse(*request, 200, plain_text, health + "\n");
  }
  if (path.starts_with("/raft") || path.starts_with("/members")) return std::nullopt;
  if (path == "*") return CheckResponse(*request, 200, "", "");
  if (path != "/version") return CheckResponse(*request, 404, plain_text, "404 page not found\n");
  if (request->method != "GET") {
    return CheckResponse(*request, 405, plain_text + "allow: GET\r\n", "Method Not Allowed\n");
  }
  return CheckResponse(*request, 200, "content-type: application/json\r\n", VersionJson());
}

}  // namespace quorate::peer
