#pragma once

#include <string>
#include <string_view>

namespace quorate::plugin {

// A paragraph for the help of a command, such as "follow promote".
std::string ExamplesOf(std::string_view command);

}  // namespace quorate::plugin
