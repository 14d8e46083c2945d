#pragma once

#include <string>

namespace quorate::cli {

// This machine's IPv4 address on its default route, chosen as etcd does. Empty if there is none.
std::string DefaultHost();

}  // namespace quorate::cli
