#include "member/cli/config/flag_values.h"

#include "member/common/base/quote.h"

namespace quorate::cli {

absl::StatusOr<std::vector<InitialPeer>> Peers(std::string_view text) {
  std::vector<InitialPeer> peers;
  for (const std::string& item : flags::List(text)) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(
          fmt::format("{} must be written as NAME=URL", Quoted(item)));
    }
    QUORATE_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(item.substr(equals + 1)));
    peers.push_back({item.substr(0, equals), std::move(url)});
  }
  return peers;
}

}  // namespace quorate::cli
