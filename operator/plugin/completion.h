#pragma once

#include <CLI/App.hpp>
#include <stop_token>
#include <string>
#include <vector>

namespace quorate::plugin {

// The commands, flags, clusters or members that begin with the last of `words`, one on each line.
// A failure to reach Kubernetes only leaves names out.
std::string Complete(const CLI::App& app, std::vector<std::string> words,
                     const std::stop_token& stop);

}  // namespace quorate::plugin
