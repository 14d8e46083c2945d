#pragma once

#include <memory>

#include "member/replica/host.h"
#include "member/service/router.h"

namespace quorate::watch {
class Hub;
}  // namespace quorate::watch

namespace quorate::service {

// A member's one watch::Hub, which is made when it is first needed. It must outlive the front end.
class Watches {
 public:
  explicit Watches(replica::Host& host);
  ~Watches();

  replica::Host& host() const { return host_; }
  // Fails unless this member is a running voter.
  absl::StatusOr<watch::Hub*> Open();
  // Null if nobody has watched yet.
  const watch::Hub* hub() const { return hub_.get(); }

 private:
  replica::Host& host_;
  std::unique_ptr<watch::Hub> hub_;
};

// Serves etcdserverpb.Watch.
void AddWatchService(Router& router, Watches& watches);

}  // namespace quorate::service
