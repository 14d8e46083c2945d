#pragma once

#include <memory>

#include "operator/io/member_client.h"
#include "operator/io/object_client.h"

namespace quorate::observe {

// After an import, has the leader periodically ask the source etcd for its revision. The call
// changes nothing and no pass waits for it, so it is part of observing, and not a step. Use it from
// one thread.
class SourceProber {
 public:
  SourceProber(const io::MemberClient& members, const io::ObjectClient& client, const Clock& clock);

  // Starts a call if the source is still watched, and the last call has ended and is old enough.
  void ProbeIfDue(const model::Observed& observed);
  model::SourceProbe LastResult() const;

 private:
  struct Probe;

  const io::MemberClient& members_;
  const io::ObjectClient& client_;
  const Clock& clock_;
  std::shared_ptr<Probe> probe_;  // Shared with the call that is in progress.
};

}  // namespace quorate::observe
