// Only the engine includes this.
#pragma once

#include <memory>
#include <string>

#include "member/common/base/disk.h"
#include "member/engine/rocks_database.h"

namespace quorate::engine {

// A new path in the incoming folder, whose size counts as transient. Its destructor deletes what is
// there, so declare it before the members that keep those files open.
class IncomingPath {
 public:
  explicit IncomingPath(std::shared_ptr<Databases> databases)
      : databases_(std::move(databases)), path_(databases_->NewFolder()) {}
  IncomingPath(const IncomingPath&) = delete;
  IncomingPath& operator=(const IncomingPath&) = delete;
  ~IncomingPath() {
    SystemDisk().Remove(path_).IgnoreError();
    SetBytes(0);
  }

  const std::string& path() const { return path_; }

  void SetBytes(uint64_t bytes) {
    databases_->transient_bytes += bytes - std::exchange(bytes_, bytes);
  }
  void AddBytes(uint64_t bytes) { SetBytes(bytes_ + bytes); }

  // Makes the database at this path the current one.
  absl::Status Install() {
    QUORATE_RETURN_IF_ERROR(databases_->Install(path_));
    SetBytes(0);
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<Databases> databases_;
  const std::string path_;
  uint64_t bytes_ = 0;
};

}  // namespace quorate::engine
