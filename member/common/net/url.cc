#include "member/common/net/url.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "member/common/base/quote.h"

namespace quorate::net {
namespace {

// What Go leaves unescaped in each part of a URL, besides letters, digits and "-_.~".
constexpr std::string_view kSafeInHost = "!$&'()*+,;=:[]<>\"";
constexpr std::string_view kSafeInUser = "$&+,;=";
constexpr std::string_view kSafeInPath = "$&+,/:;=@";
constexpr std::string_view kSafeInFragment = "$&+,/:;=@?!()*";

bool IsSafeInUrl(char c, std::string_view safe) {
  return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '~' ||
         safe.find(c) != std::string_view::npos;
}

bool AllSafeInUrl(std::string_view text, std::string_view safe) {
  return std::ranges::all_of(text, [safe](char c) { return IsSafeInUrl(c, safe); });
}

std::string EscapeUrlPart(std::string_view text, std::string_view safe) {
  std::string escaped;
  for (const char c : text) {
    escaped +=
        IsSafeInUrl(c, safe) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return escaped;
}

// Fails for an escaped control character too, which would end a path or forge a line of the log.
std::optional<std::string> UnescapeUrlPart(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      const char* end = std::from_chars(digits.begin(), digits.end(), byte, 16).ptr;
      if (end - digits.begin() != 2 || absl::ascii_iscntrl(byte)) return std::nullopt;
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

// Go keeps the spelling of a path or a fragment, unless something in it must be escaped.
std::optional<std::string> PrintUrlPart(std::string_view written, std::string_view safe) {
  const std::optional<std::string> plain = UnescapeUrlPart(written);
  if (!plain) return std::nullopt;
  const bool keep = AllSafeInUrl(written, fmt::format("{}!'()*[]%", safe));
  return keep ? std::string(written) : EscapeUrlPart(*plain, safe);
}

// Removes the end of `text` from the first `mark` on, and returns it.
std::string_view CutFrom(std::string_view& text, char mark) {
  const size_t start = std::min(text.find(mark), text.size());
  const std::string_view end = text.substr(start);
  text = text.substr(0, start);
  return end;
}

std::optional<std::string> PrintUserInfo(std::string_view written) {
  if (!AllSafeInUrl(written, ":!$&'()*+,;=%@")) return std::nullopt;
  const std::string_view rest = CutFrom(written, ':');
  const std::optional<std::string> user = UnescapeUrlPart(written);
  const std::optional<std::string> password = UnescapeUrlPart(rest.substr(!rest.empty()));
  if (!user || !password) return std::nullopt;
  return fmt::format("{}{}{}@", EscapeUrlPart(*user, kSafeInUser), rest.substr(0, 1),
                     EscapeUrlPart(*password, kSafeInUser));
}

// Go allows an escape in a host only for a percent sign and for bytes outside ASCII.
std::optional<std::string> UnescapeHost(std::string_view written) {
  for (size_t i = 0; i < written.size(); ++i) {
    const std::string_view rest = written.substr(i);
    const bool valid = rest[0] == '%'
                           ? rest.starts_with("%25") || rest.substr(1) >= "8"
                           : !absl::ascii_isascii(rest[0]) || IsSafeInUrl(rest[0], kSafeInHost);
    if (!valid) return std::nullopt;
  }
  return UnescapeUrlPart(written);
}

// A zone follows "%25", or else a bare percent sign.
std::optional<std::string> UnescapeBracketed(std::string_view written) {
  const std::string_view rest = CutFrom(written, '%');
  const std::string_view zone = rest.substr(rest.starts_with("%25") ? 3 : !rest.empty());
  std::string host = fmt::format("{}{}{}", written, rest.substr(0, 1), zone);
  if (CanonicalIp(host).empty() || !AllSafeInUrl(zone, "")) return std::nullopt;
  return host;
}

absl::Status UrlFault(const char* fault) { return absl::InvalidArgumentError(fault); }

absl::Status ReadHostAndPort(std::string_view written, Url& url) {
  const size_t colon = written.rfind(':');
  if (colon == std::string_view::npos || written.ends_with(']')) return UrlFault("has no port");
  const std::string_view port = written.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), url.port);
  if (!port.empty() && (error != std::errc() || end != port.end())) {
    return UrlFault("has an invalid port");
  }
  const std::string_view name = written.substr(0, colon);
  const bool bracketed = name.starts_with('[') && name.ends_with(']');
  const std::optional<std::string> host =
      bracketed ? UnescapeBracketed(name.substr(1, name.size() - 2)) : UnescapeHost(name);
  if (!host || (!bracketed && host->find_first_of(":[]") != std::string::npos)) {
    return UrlFault("has an invalid host");
  }
  url.host = *host;
  url.text += fmt::format("{}:{}", bracketed ? name : EscapeUrlPart(*host, kSafeInHost), port);
  return absl::OkStatus();
}

absl::Status ReadSocketPath(std::string_view written_host, std::string_view written_path,
                            Url& url) {
  const std::optional<std::string> host = UnescapeHost(written_host);
  const std::optional<std::string> printed = PrintUrlPart(written_path, kSafeInPath);
  if (!host || !printed) return UrlFault("has an invalid path");
  url.socket_path = *host + *UnescapeUrlPart(written_path);
  url.text += EscapeUrlPart(*host, kSafeInHost) + *printed;
  return absl::OkStatus();
}

// What lies between the scheme and the query.
absl::Status ReadLocation(std::string_view rest, bool is_unix, Url& url) {
  if (!rest.starts_with("//")) {
    if (!is_unix) return UrlFault("has no host");
    if (rest.starts_with('/')) return ReadSocketPath("", rest, url);
    url.socket_path = rest;
    url.text += rest;
    return absl::OkStatus();
  }
  url.text += "//";
  rest.remove_prefix(2);
  const std::string_view path = CutFrom(rest, '/');
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const std::optional<std::string> user = PrintUserInfo(rest.substr(0, at));
    if (!user) return UrlFault("has an invalid user");
    url.text += *user;
    rest.remove_prefix(at + 1);
  }
  if (is_unix) return ReadSocketPath(rest, path, url);
  return path.empty() ? ReadHostAndPort(rest, url) : UrlFault("has a path");
}

std::string HostOfSocket(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  name = name.substr(0, name.rfind(':'));
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  return std::string(name);
}

absl::Status ReadUrl(std::string_view rest, Url& url) {
  if (std::ranges::any_of(rest, absl::ascii_iscntrl)) return UrlFault("has a control character");
  const std::string_view fragment = CutFrom(rest, '#');
  const std::string_view query = CutFrom(rest, '?');
  url.text = absl::AsciiStrToLower(AbslView(rest.substr(0, rest.find(':') + 1)));
  rest.remove_prefix(url.text.size());
  url.tls = url.text == "https:" || url.text == "unixs:";
  const bool is_unix = url.text == "unix:" || url.text == "unixs:";
  if (!url.tls && !is_unix && url.text != "http:") {
    return UrlFault("has no http, https, unix or unixs scheme");
  }
  QUORATE_RETURN_IF_ERROR(ReadLocation(rest, is_unix, url));
  if (is_unix != url.is_unix()) return UrlFault("names no file");
  if (is_unix) url.host = HostOfSocket(url.socket_path);
  url.text += query;
  if (fragment.size() > 1) {
    const std::optional<std::string> printed = PrintUrlPart(fragment.substr(1), kSafeInFragment);
    if (!printed) return UrlFault("has an invalid fragment");
    url.text += '#' + *printed;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  Url url;
  const absl::Status status = ReadUrl(text, url);
  if (status.ok()) return url;
  return absl::InvalidArgumentError(
      fmt::format("URL {} {}; write it as http://HOST:PORT, https://HOST:PORT or unix:///PATH",
                  Quoted(text), Message(status)));
}

absl::StatusOr<Url> Url::ParseEndpoint(std::string_view text, bool tls) {
  const bool has_scheme = text.find("://") != std::string_view::npos || text.starts_with("unix:") ||
                          text.starts_with("unixs:");
  const std::string_view scheme = has_scheme ? "" : tls ? "https://" : "http://";
  QUORATE_ASSIGN_OR_RETURN(Url url, Parse(fmt::format("{}{}", scheme, text)));
  if (url.is_unix() && tls) url.tls = true;
  return url;
}

std::string Url::Authority() const { return is_unix() ? "localhost" : HostAndPort(host, port); }

std::string CanonicalIp(const std::string& host) {
  std::string_view rest = host;
  const std::string_view zone = CutFrom(rest, '%');
  const std::string ip(rest);
  const int family = ip.find(':') == std::string::npos ? AF_INET : AF_INET6;
  if (zone.size() == 1 || (family == AF_INET && !zone.empty())) return "";
  in6_addr address{};
  if (inet_pton(family, ip.c_str(), &address) != 1) return "";
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, &address, text.data(), text.size());
  const bool mapped = family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
  return std::string(absl::StripPrefix(text.data(), mapped ? "::ffff:" : "")).append(zone);
}

std::string HostAndPort(const std::string& host, int64_t port) {
  if (host.find(':') == std::string::npos) return fmt::format("{}:{}", host, port);
  return fmt::format("[{}]:{}", host, port);
}

}  // namespace quorate::net
