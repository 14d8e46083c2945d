// Removes secrets from the contents of a support bundle. No I/O.
#pragma once

#include <string>
#include <string_view>

#include "operator/plugin/text.h"

namespace quorate::plugin {

// Whether a container with this name runs one of Quorate's programs, which log no secret.
bool IsOwnContainer(std::string_view name);

// Redacts the places where users and webhooks can put arbitrary text: the values of environment
// variables and of third-party annotations, and the settings of injected containers. A Secret keeps
// only the names of its keys, and the names and dates in its certificates. An Event that
// names a prefix loses its message.
Json Redacted(Json objects);

// Redacts the user name and password in every URL.
std::string RedactUrlCredentials(std::string text);

// Leaves out the audit log, and cuts the user and the keys from each line about a slow request.
std::string RedactRequests(const std::string& log);

// The lines of the operator's log, except those about other clusters.
std::string LinesAbout(const std::string& log, const kube::Key& cluster);

}  // namespace quorate::plugin
