// Shows users' keys and names, so that none can pass for part of a table or a log line, or move a
// terminal's cursor.
#pragma once

#include <string>
#include <string_view>

namespace quorate {

// In quotes, with an escape for each character that cannot be seen.
std::string Escaped(std::string_view bytes);

// Like Escaped, but an ordinary key or name stays as it is.
std::string EscapedIfOdd(std::string_view bytes);

}  // namespace quorate
