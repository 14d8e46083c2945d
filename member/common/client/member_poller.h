#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "member/common/api/admin.pb.h"
#include "member/common/client/connection.h"

namespace quorate::client {

// Calls Inspect on a set of members in parallel, one round at a time. Use it from one thread.
//
// A dead member delays only one round. Once a member has failed to respond, it is *silent*: it is
// still called, but no round waits for it until it has responded again.
class MemberPoller {
 public:
  using Responses = std::map<std::string, absl::StatusOr<admin::v1::InspectResponse>>;

  // `on_return` is called when a silent member responds, so that the owner can start a new round.
  // It runs on the dispatcher's thread, and never after the destructor.
  MemberPoller(Dispatcher& dispatcher, Duration deadline, std::function<void()> on_return);
  ~MemberPoller();

  // Returns one result for each of `members`. Each response was received during this call, but the
  // error of a silent member may be older.
  Responses Inspect(const std::map<std::string, Endpoint>& members, const Credentials& credentials);

  // The connection to a member of the last round, or null. It is valid until the next round.
  const Connection* ConnectionTo(const std::string& member) const;

 private:
  struct Target;
  struct Shared;

  void StartInspect(const std::shared_ptr<Target>& target);

  Dispatcher& dispatcher_;
  const Duration deadline_;
  const std::shared_ptr<Shared> shared_;
  Credentials credentials_;
  std::map<std::string, std::shared_ptr<Target>> targets_;
};

}  // namespace quorate::client
