// Start here for a restore that the operator drives. The request names the source:
//
//   an archive, a survivor, or both    survivor_or_archive.h, with point_in_time.h and survivor.h
//   a snapshot or a running etcd       etcd_import.h, with live_etcd.h
//
// The command line restores without a running member; see the files offline_*.
#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "member/backup/restore/context.h"
#include "member/host/host.h"

namespace quorate::restore {

// Serves Admin.Refound: fills a blank member with old data, which makes it the seed member of a new
// cluster. Use it from the event loop, and destroy it after the loop has ended.
class Restorer {
 public:
  Restorer(host::Host& host, Connectors connectors, std::stop_token stop);

  // Returns before the copy is done. Refuses a request that has no source, or two sources that do
  // not go together.
  absl::Status Start(const admin::v1::RefoundRequest& request);
  // Adds the progress of the copy, or its failure, to the response of Admin.Inspect.
  void Describe(admin::v1::InspectResponse& view) const;

 private:
  void Finish(const absl::Status& status);

  host::Host& host_;
  RestoreContext context_;
  bool copying_ = false;
  std::atomic<uint64_t> bytes_done_ = 0;
  std::atomic<uint64_t> bytes_total_ = 0;
  absl::Status failure_;
};

}  // namespace quorate::restore
