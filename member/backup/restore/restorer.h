#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "member/backup/restore/sources.h"

namespace quorate::restore {

// Carries out Admin.Refound, and tells Inspect how it goes. Use it from the event loop, and destroy
// it after the loop has ended.
class Restorer {
 public:
  Restorer(host::Host& host, std::function<absl::StatusOr<client::Credentials>()> peer_credentials,
           std::stop_token stop);

  // Returns at once.
  absl::Status Start(const admin::v1::RefoundRequest& request);
  void Describe(admin::v1::InspectResponse& view) const;

 private:
  void Finish(const absl::Status& status);

  host::Host& host_;
  RestoreContext means_;
  bool copying_ = false;
  std::atomic<uint64_t> done_ = 0;
  std::atomic<uint64_t> total_ = 0;
  absl::Status failure_;
};

}  // namespace quorate::restore
