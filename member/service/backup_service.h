#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "member/backup/archive/shipper.h"
#include "member/backup/restore/restorer.h"
#include "member/common/metrics/page.h"
#include "member/common/rpc/router.h"

namespace quorate::service {

// A member's part in backup and disaster recovery: the shipper, and the calls of the Admin service
// that go with them. Use it from the event loop, and destroy it after the loop has ended.
//
// Those calls make the member read other places with its own credentials, or give up all its data,
// so only the admin listener takes them.
class BackupService {
 public:
  // `backup` must have a location that bucket::OpenS3 accepts.
  BackupService(rpc::Router& router, host::Host& host, std::optional<archive::Settings> backup,
                std::function<absl::StatusOr<client::Credentials>()> peer_credentials);

  void Report(metrics::Page& page) const;
  // As the shipper's. They also cut short what else is under way, so that the process can end.
  void BeginStop();
  void FinishStop(Task done);
  // Gives up on what is not yet shipped.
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
  int probes_ = 0;
};

}  // namespace quorate::service
