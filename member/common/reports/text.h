#pragma once

#include <cstdint>
#include <string>

namespace quorate::reports {

// An error from elsewhere may hold any bytes. This leaves keys as they are, which are already
// escaped.
std::string Printable(const std::string& bytes);

// Such as "2027-01-04T10:00:12Z".
std::string FormatUnixMillis(uint64_t millis);

// The same with milliseconds, which --time takes too.
std::string FormatExactTime(uint64_t millis);

}  // namespace quorate::reports
