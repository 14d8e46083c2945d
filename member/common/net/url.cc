#include "member/common/net/url.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

#include "member/common/base/quote.h"
#include "member/common/net/address.h"

namespace quorate::net {
namespace {

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; }

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  const auto invalid = [text](std::string_view fault) {
    return absl::InvalidArgumentError(fmt::format(
        "URL {} {}; write it as http://HOST:PORT or https://HOST:PORT", Quoted(text), fault));
  };
  Url url{.text = std::string(text), .tls = text.starts_with("https://")};
  if (!url.tls && !text.starts_with("http://")) return invalid("has no http or https scheme");

  const std::string_view authority = text.substr(text.find("//") + 2);
  if (authority.find('/') != std::string_view::npos) return invalid("has a path");
  const size_t colon = authority.rfind(':');
  if (colon == std::string_view::npos || authority.ends_with(']')) return invalid("has no port");

  const std::string_view port = authority.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), url.port);
  if (error != std::errc() || end != port.end()) return invalid("has an invalid port");

  const std::string_view host = authority.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  url.host = bracketed ? host.substr(1, host.size() - 2) : host;
  const bool valid = bracketed ? Address::Parse(url.host, url.port).ok()
                               : !host.empty() && std::ranges::all_of(host, IsNameCharacter);
  if (!valid) return invalid("has an invalid host");
  return url;
}

}  // namespace quorate::net
