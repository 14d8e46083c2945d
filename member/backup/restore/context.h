#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "member/backup/archive/archive.h"
#include "member/backup/bucket/open.h"
#include "member/backup/restore/survivor.h"
#include "member/common/base/clock.h"
#include "member/common/base/disk.h"

namespace quorate::restore {

using BucketOpener =
    std::function<absl::StatusOr<std::shared_ptr<bucket::Bucket>>(bucket::Options)>;

// How a restore reaches its sources. A simulation replaces both functions.
struct Connectors {
  BucketOpener open_bucket;
  SurvivorDialer dial_survivor;
};

// What a restore needs besides the request.
struct RestoreContext {
  Disk& disk;
  const Clock& clock;
  Connectors connectors;
  archive::Progress progress;
  std::stop_token stop;
};

}  // namespace quorate::restore
