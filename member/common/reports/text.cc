#include "member/common/reports/text.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

namespace quorate::reports {

std::string Printable(const std::string& bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (absl::ascii_isprint(static_cast<unsigned char>(byte))) {
      text += byte;
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return text;
}

std::string FormatUnixMillis(uint64_t millis) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMillis(static_cast<int64_t>(millis)),
                          absl::UTCTimeZone());
}

std::string FormatExactTime(uint64_t millis) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          absl::FromUnixMillis(static_cast<int64_t>(millis)), absl::UTCTimeZone());
}

}  // namespace quorate::reports
