#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "member/backup/archive/writing/shipper.h"
#include "member/backup/restore/restorer.h"
#include "member/backup/restore/verifier.h"
#include "member/common/metrics/page.h"
#include "member/common/rpc/router.h"

namespace quorate::service {

// Serves the Admin calls for backup, restore and disaster recovery, and owns the shipper, the
// restorer and the verifier. Use it from the event loop, and destroy it after the loop has ended.
//
// These calls make the member connect to other systems with its own credentials, or export all its
// data. So only the admin listener serves them.
class BackupService {
 public:
  // `backup` must have a location that bucket::Open accepts.
  BackupService(rpc::Router& router, host::Host& host, std::optional<archive::Settings> backup,
                std::function<absl::StatusOr<client::Credentials>()> peer_credentials);

  void Report(metrics::Page& page) const;
  // Like the shipper's methods. They also cancel restores and probes, so that the process can exit.
  void BeginStop();
  void FinishStop(Task done);
  // Abandons the changes that are not yet in the archive.
  void Abort() { stop_shipping_.request_stop(); }

 private:
  template <typename Request, typename Response, typename Handler>
  void Add(rpc::Router& router, std::string_view method, Handler handler);
  template <typename Request, typename Response, typename Work>
  void AddProbe(rpc::Router& router, std::string_view method, Work work);

  host::Host& host_;
  std::stop_source stop_;
  std::stop_source stop_shipping_;
  archive::Shipper shipper_;
  restore::Restorer restorer_;
  restore::Verifier verifier_;
  int probes_ = 0;
};

}  // namespace quorate::service
