#include "member/common/net/http1_head.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <boost/beast/http/status.hpp>
#include <charconv>
#include <ctime>
#include <iterator>
#include <optional>

#include "member/common/base/status.h"

namespace quorate::net {
namespace {

using Refused = std::optional<HttpRefusal>;
constexpr size_t kNowhere = std::string_view::npos;

HttpRefusal BadRequest(std::string_view cause) { return {400, cause}; }

bool HasOnlyAlnumOr(std::string_view others, std::string_view text) {
  return std::ranges::all_of(
      text, [others](char c) { return absl::ascii_isalnum(c) || others.find(c) != kNowhere; });
}

bool IsToken(std::string_view text) {
  return !text.empty() && HasOnlyAlnumOr("!#$%&'*+-.^_`|~", text);
}

bool IsHost(std::string_view text) { return HasOnlyAlnumOr("!$%&'()*+,-.:;=[]_~", text); }

bool IsFieldValue(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); });
}

std::string_view Trimmed(std::string_view text) {
  return StdView(absl::StripAsciiWhitespace(AbslView(text)));
}

// Removes the first line from `text`, and returns it without its CRLF or LF.
std::string_view TakeLine(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size() + 1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

// Zero if there is no empty line.
size_t HeadSize(std::string_view bytes, size_t seen) {
  for (size_t end = bytes.find('\n', seen); end != kNowhere; end = bytes.find('\n', end + 1)) {
    const std::string_view before = bytes.substr(0, end);
    if (before.ends_with('\n') || before.ends_with("\n\r")) return end + 1;
  }
  return 0;
}

bool HasValidEscapes(std::string_view path) {
  for (size_t at = path.find('%'); at != kNowhere; at = path.find('%', at + 1)) {
    const std::string_view digits = path.substr(at + 1, 2);
    if (digits.size() < 2 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) return false;
  }
  return true;
}

// Removes "scheme://user@host" from `target`, or for CONNECT "host".
Refused TakeAuthority(std::string_view& target, RequestHead& head) {
  if (head.method != "CONNECT") {
    const size_t colon = target.find(':');
    const std::string_view scheme = target.substr(0, colon);
    if (colon == kNowhere || !absl::ascii_isalpha(target[0]) || !HasOnlyAlnumOr("+-.", scheme)) {
      return BadRequest("the target must be a path or a URL");
    }
    target.remove_prefix(colon + 1);
    if (!target.starts_with('/')) target.remove_prefix(std::min(target.find('?'), target.size()));
    if (!target.starts_with("//")) return std::nullopt;
    target.remove_prefix(2);
  }
  std::string_view host = target.substr(0, target.find_first_of("/?"));
  target.remove_prefix(host.size());
  if (const size_t at = host.rfind('@'); at != kNowhere) host.remove_prefix(at + 1);
  if (!IsHost(host)) return BadRequest("the target's host is malformed");
  head.authority = host;
  return std::nullopt;
}

Refused ParseTarget(std::string_view target, RequestHead& head) {
  if (target.empty() || std::ranges::any_of(target, absl::ascii_iscntrl)) {
    return BadRequest("the target is empty or has a control character");
  }
  if (!target.starts_with('/') && !(target == "*" && head.method == "OPTIONS")) {
    if (const Refused refused = TakeAuthority(target, head)) return refused;
  }
  if (!HasValidEscapes(target.substr(0, target.find('?')))) {
    return BadRequest("a % in the path is not followed by two hexadecimal digits");
  }
  head.target = target;
  return std::nullopt;
}

constexpr HttpRefusal kBadRequestLine = {400, "the first line must be METHOD TARGET HTTP/1.1"};

Refused ParseRequestLine(std::string_view line, RequestHead& head) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(AbslView(line), absl::MaxSplits(' ', 2));
  if (words.size() != 3 || !IsToken(StdView(words[0]))) return kBadRequestLine;
  const std::string_view version = StdView(words[2]);
  if (version.size() != 8 || !version.starts_with("HTTP/") || !absl::ascii_isdigit(version[5]) ||
      version[6] != '.' || !absl::ascii_isdigit(version[7])) {
    return kBadRequestLine;
  }
  if (version[5] != '1') return HttpRefusal{505, "unsupported protocol version"};
  head.is_http10 = version[7] == '0';
  head.method = StdView(words[0]);
  return ParseTarget(StdView(words[1]), head);
}

// A client that speaks another protocol may never send an empty line, and must not wait for us.
Refused CheckBeginning(std::string_view bytes, size_t seen) {
  const size_t end = bytes.find('\n');
  if (end == kNowhere) {
    constexpr size_t kCheckedBytes = 16;
    const std::string_view method = bytes.substr(0, std::min(bytes.find(' '), kCheckedBytes));
    return bytes.empty() || IsToken(method) ? Refused() : kBadRequestLine;
  }
  RequestHead head;
  return end < seen ? Refused() : ParseRequestLine(TakeLine(bytes), head);
}

bool IsFramingField(std::string_view name) {
  return absl::EqualsIgnoreCase(AbslView(name), "content-length") ||
         absl::EqualsIgnoreCase(AbslView(name), "transfer-encoding");
}

Refused Unfold(std::string_view line, RequestHead& head) {
  if (head.fields.empty() || !IsFieldValue(line)) return BadRequest("a header is malformed");
  auto& [name, value] = head.fields.back();
  if (IsFramingField(name) || IsFramingField(Trimmed(line.substr(0, line.find(':'))))) {
    return BadRequest("Content-Length and Transfer-Encoding must not be folded or indented");
  }
  const std::string_view more = Trimmed(line);
  value.append(value.empty() || more.empty() ? "" : " ").append(more);
  return std::nullopt;
}

Refused ParseFields(std::string_view text, RequestHead& head) {
  for (std::string_view line = TakeLine(text); !line.empty(); line = TakeLine(text)) {
    if (line[0] == ' ' || line[0] == '\t') {
      if (const Refused refused = Unfold(line, head)) return refused;
      continue;
    }
    if (!IsFieldLine(line)) return BadRequest("a header is malformed");
    const size_t colon = line.find(':');
    head.fields.emplace_back(absl::AsciiStrToLower(AbslView(line.substr(0, colon))),
                             Trimmed(line.substr(colon + 1)));
  }
  return std::nullopt;
}

std::vector<std::string_view> ValuesOf(const RequestHead& head, std::string_view wanted) {
  std::vector<std::string_view> values;
  for (const auto& [name, value] : head.fields) {
    if (name == wanted) values.push_back(value);
  }
  return values;
}

bool Lists(const RequestHead& head, std::string_view name, absl::string_view token) {
  for (const std::string_view value : ValuesOf(head, name)) {
    for (const absl::string_view item : absl::StrSplit(AbslView(value), ',')) {
      if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(item), token)) return true;
    }
  }
  return false;
}

Refused ReadFraming(RequestHead& head) {
  const std::vector<std::string_view> codings = ValuesOf(head, "transfer-encoding");
  const std::vector<std::string_view> lengths = ValuesOf(head, "content-length");
  if (!codings.empty()) {
    if (head.is_http10) return BadRequest("HTTP/1.0 has no Transfer-Encoding");
    if (codings.size() > 1 || !absl::EqualsIgnoreCase(AbslView(codings[0]), "chunked")) {
      return HttpRefusal{501, "the only supported Transfer-Encoding is chunked"};
    }
    if (!lengths.empty()) return BadRequest("send Content-Length or Transfer-Encoding, not both");
    head.chunked = true;
  }
  for (const std::string_view length : lengths) {
    const auto [end, error] = std::from_chars(length.begin(), length.end(), head.length);
    if (error != std::errc() || end != length.end() || head.length > INT64_MAX ||
        length != lengths[0]) {
      return BadRequest("Content-Length must be one number");
    }
  }
  return std::nullopt;
}

Refused CheckHost(const RequestHead& head) {
  const std::vector<std::string_view> hosts = ValuesOf(head, "host");
  if (hosts.empty()) {
    const bool required = !head.is_http10 && head.method != "CONNECT";
    return required ? BadRequest("missing required Host header") : Refused();
  }
  return hosts.size() == 1 && IsHost(hosts[0]) ? Refused() : BadRequest("malformed Host header");
}

Refused ReadExpectation(RequestHead& head) {
  const bool continues = Lists(head, "expect", "100-continue");
  head.expects_continue = continues && !head.is_http10;
  const std::vector<std::string_view> values = ValuesOf(head, "expect");
  if (continues || values.empty() || values[0].empty()) return std::nullopt;
  return HttpRefusal{417, "the only supported Expect is 100-continue"};
}

// A proxy that ends lines only at CRLF would see other headers, and so maybe another body.
bool MixesLineEnds(std::string_view head) {
  const auto returns = std::ranges::count(head, '\r');
  return returns > 0 && returns != std::ranges::count(head, '\n');
}

Refused ParseWholeHead(std::string_view text, RequestHead& head) {
  const bool mixed = MixesLineEnds(text);
  if (const Refused refused = ParseRequestLine(TakeLine(text), head)) return refused;
  if (const Refused refused = ParseFields(text, head)) return refused;
  if (const Refused refused = ReadFraming(head)) return refused;
  if (const Refused refused = CheckHost(head)) return refused;
  // A client may send a tunnel's bytes before it knows that there is no tunnel.
  head.keep_alive = !mixed && head.method != "CONNECT" && !Lists(head, "connection", "close") &&
                    (!head.is_http10 || Lists(head, "connection", "keep-alive"));
  head.wants_websocket =
      Lists(head, "connection", "upgrade") && Lists(head, "upgrade", "websocket");
  return ReadExpectation(head);
}

}  // namespace

std::variant<IncompleteHead, RequestHead, HttpRefusal> ParseRequestHead(std::string_view bytes,
                                                                        size_t limit, size_t seen) {
  const std::string_view allowed = bytes.substr(0, limit);
  RequestHead head;
  head.size = HeadSize(allowed, seen);
  const Refused refused = head.size == 0 ? CheckBeginning(allowed, seen)
                                         : ParseWholeHead(allowed.substr(0, head.size), head);
  if (refused) return *refused;
  if (head.size > 0) return head;
  if (bytes.size() >= limit) return HttpRefusal{431, "the request's head is too large"};
  return IncompleteHead{};
}

bool IsFieldLine(std::string_view line) {
  const size_t colon = line.find(':');
  return colon != kNowhere && IsToken(line.substr(0, colon)) && IsFieldValue(line.substr(colon));
}

void AppendStatusLine(int status, bool is_http10, std::string& out) {
  fmt::format_to(std::back_inserter(out), "HTTP/1.{} {} {}\r\ndate: {:%a, %d %b %Y %T} GMT\r\n",
                 is_http10 ? 0 : 1, status, ReasonPhrase(status), fmt::gmtime(std::time(nullptr)));
}

std::string_view ReasonPhrase(int status) {
  namespace http = boost::beast::http;
  const auto phrase = http::obsolete_reason(http::int_to_status(status));
  return {phrase.data(), phrase.size()};
}

}  // namespace quorate::net
