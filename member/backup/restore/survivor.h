#pragma once

#include "member/backup/archive/restored_data.h"
#include "member/backup/restore/remote.h"
#include "member/common/api/admin.pb.h"

namespace quorate::restore {

// A fenced member, seen from the one that copies it. Every call blocks, and errors name it.
class Survivor {
 public:
  // Fails unless it is fenced, and on the disk that `source` names.
  static absl::StatusOr<Survivor> Connect(const admin::v1::SurvivorSource& source,
                                          const client::Credentials& credentials,
                                          const std::stop_token& stop);

  const admin::v1::InspectResponse& view() const { return view_; }

  absl::StatusOr<archive::RestoredData> CopyTo(engine::Engine& engine,
                                               const archive::Progress& progress) const;

 private:
  Survivor(std::string name, Remote remote) : name_(std::move(name)), remote_(std::move(remote)) {}

  absl::Status Named(const absl::Status& status) const;

  std::string name_;
  Remote remote_;
  admin::v1::InspectResponse view_;
};

}  // namespace quorate::restore
