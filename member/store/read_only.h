// A read-only cluster changes none of the data that clients see or that the archive holds.
#pragma once

#include <string>

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"

namespace quorate::store {

// The first format that has Command::set_read_only.
inline constexpr uint32_t kReadOnlyFormat = 2;

// Whether the command is a write to keys, leases, users or roles that the cluster makes itself.
bool ChangesData(const api::Command& command);

// Rejects the command if `reason` is not empty and the command is a write. The error is
// FailedPrecondition, which etcd's clients neither retry nor treat as an unknown outcome.
absl::Status AdmitWhileReadOnly(const std::string& reason, const api::Command& command);

}  // namespace quorate::store
