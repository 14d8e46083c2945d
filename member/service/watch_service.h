#pragma once

#include <memory>

#include "member/common/rpc/router.h"
#include "member/host/host.h"

namespace quorate::watch {
class Hub;
}  // namespace quorate::watch

namespace quorate::service {

// Owns the member's watch::Hub, and creates it on first use. It must outlive the front end.
class Watches {
 public:
  explicit Watches(host::Host& host);
  ~Watches();

  host::Host& host() const { return host_; }
  // Fails unless this member is a running voter.
  absl::StatusOr<watch::Hub*> Open();
  // Null if nobody has watched yet.
  const watch::Hub* hub() const { return hub_.get(); }

 private:
  host::Host& host_;
  std::unique_ptr<watch::Hub> hub_;
};

// Serves etcdserverpb.Watch.
void AddWatchService(rpc::Router& router, Watches& watches);

}  // namespace quorate::service
