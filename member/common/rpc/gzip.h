#pragma once

#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::rpc {

// Favours speed over size.
std::string Gzip(std::string_view bytes);

// Decompresses one gzip member, or several in a row. Stops with ResourceExhausted as soon as the
// result is longer than `limit`. The errors are gRPC's.
absl::StatusOr<std::string> Gunzip(std::string_view compressed, size_t limit);

}  // namespace quorate::rpc
