#pragma once

#include "operator/plugin/session.h"

namespace quorate::plugin {

// Writes a .tar.gz with what is needed to troubleshoot a cluster, and none of its data or secrets.
// Anything that cannot be read is listed in missing.txt, and is not an error. Never overwrites a
// file.
absl::Status WriteReport(const Session& session, const Options& options);

}  // namespace quorate::plugin
