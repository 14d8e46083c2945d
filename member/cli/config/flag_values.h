// Parsers for the values that only a member's flags take.
#pragma once

#include <string_view>
#include <vector>

#include "member/cli/config/config.h"
#include "member/common/base/quote.h"
#include "member/common/flags/values.h"

namespace quorate::cli {

// A parser of URLs for which, as in etcd, an empty value means `fallback`.
inline auto UrlsOr(std::string_view fallback) {
  return [=](std::string_view text) {
    return flags::Urls(flags::List(text).empty() ? fallback : text);
  };
}

}  // namespace quorate::cli
