// Copies a Quorate cluster's data for a recovery or a point-in-time restore.
#pragma once

#include "member/backup/restore/context.h"
#include "member/host/host.h"

namespace quorate::restore {

// Fills `engine` from the request's survivor or from its archive. If the request has both, the one
// with the newer data is copied. The first revision of the result is above every revision that the
// old cluster can have served. The call blocks.
absl::StatusOr<host::RestoreResult> CopySurvivorOrArchive(const admin::v1::RefoundRequest& request,
                                                          const RestoreContext& context,
                                                          engine::Engine& engine);

}  // namespace quorate::restore
