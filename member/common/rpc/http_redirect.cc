#include "member/common/rpc/http_redirect.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <vector>

#include "member/common/base/status.h"
#include "member/common/rpc/http_response.h"

namespace quorate::rpc {
namespace {

// Among others this escapes the backslash, because browsers read "/\host" as another host.
std::string EscapedForUrl(std::string_view text) {
  constexpr std::string_view kAllowed = "-._~!$&'()*+,;=:@/?%[]";
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || kAllowed.find(c) != std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

}  // namespace

std::string CleanPath(std::string_view path) {
  std::vector<absl::string_view> segments;
  for (const absl::string_view segment : absl::StrSplit(AbslView(path), '/', absl::SkipEmpty())) {
    if (segment != "." && segment != "..") segments.push_back(segment);
    if (segment == ".." && !segments.empty()) segments.pop_back();
  }
  if (path.ends_with('/')) segments.emplace_back();
  return "/" + absl::StrJoin(segments, "/");
}

bool RedirectUnlessAt(net::Exchange& exchange, std::string_view path) {
  if (path == exchange.raw_path() || exchange.method() == "CONNECT") return false;
  const std::string location = EscapedForUrl(std::string(path).append(exchange.query()));
  const std::string link = absl::StrReplaceAll(location, {{"&", "&amp;"}, {"'", "&#39;"}});
  const bool has_page = exchange.method() == "GET" || exchange.method() == "HEAD";
  Respond(exchange, 307, "text/html; charset=utf-8",
          has_page ? fmt::format("<a href=\"{}\">Temporary Redirect</a>.\n\n", link) : "",
          {"location", location});
  return true;
}

}  // namespace quorate::rpc
