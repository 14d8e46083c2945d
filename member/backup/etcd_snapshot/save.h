#pragma once

#include <functional>
#include <memory>
#include <string>

#include "member/engine/engine.h"

namespace quorate::etcd_snapshot {

// Fails if `file` exists, or lies within `data_dir`.
absl::Status CheckSaveTarget(const std::string& file, const std::string& data_dir);

// Durably writes a view of a store to `file`, as a snapshot in etcd's format, and returns its size.
// The file appears atomically, and never replaces another file. An error from `progress` cancels
// the work. The total that `progress` gets is zero until the size is known.
absl::StatusOr<uint64_t> Save(
    std::shared_ptr<const engine::Reader> view, const std::string& file,
    const std::function<absl::Status(uint64_t done, uint64_t total)>& progress);

}  // namespace quorate::etcd_snapshot
