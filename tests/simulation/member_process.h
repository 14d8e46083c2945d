#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "member/backup/archive/writing/shipper.h"
#include "member/backup/restore/restorer.h"
#include "tests/simulation/context.h"

namespace quorate::simulation {

// What a member's process runs besides its Host: the real shipper and the real restorer, as in
// service::BackupService. They reach the bucket and survivors without a network. Destroy this
// object before the machine is turned off.
class MemberProcess {
 public:
  // The checks of a restore learn through these what the new member was given to copy.
  struct Observer {
    std::function<void(const Machine& seed, const admin::v1::RefoundRequest&)> on_copy_started;
    std::function<void(const Machine& seed, const Machine& survivor)> on_survivor_reached;
  };

  MemberProcess(Context& context, Machine& machine, std::optional<archive::Settings> backup,
                std::shared_ptr<bucket::Bucket> bucket, const Observer& observer);

  // These three serve Admin.Refound, Admin.FindPoint and Admin.ListArchive.
  absl::Status RestoreSeed(const admin::v1::RefoundRequest& request);
  absl::Status FindPoint(const admin::v1::ArchiveSource& source) const;
  absl::StatusOr<std::vector<ClusterId>> ListArchive() const;

  // As on SIGTERM. The machine is turned off in the end.
  void Stop();
  bool stopping() const { return stopping_; }

 private:
  restore::BucketOpener OpenBucket() const;
  restore::SurvivorDialer DialSurvivor();

  Context& context_;
  Machine& machine_;
  const std::shared_ptr<bucket::Bucket> bucket_;
  const Observer& observer_;
  archive::Shipper shipper_;
  restore::Restorer restorer_;
  bool stopping_ = false;
};

}  // namespace quorate::simulation
