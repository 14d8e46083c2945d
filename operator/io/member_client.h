#pragma once

#include <functional>
#include <string>

#include "member/common/api/access.pb.h"
#include "member/common/api/admin.pb.h"
#include "member/common/client/member_poller.h"
#include "operator/access/secrets.h"
#include "operator/model/observed.h"

namespace quorate::io {

// The IP address of each pod. It is empty for a pod that has none yet.
using PodAddresses = model::ByName<std::string>;

// Calls one cluster's members on their admin port, by pod address. Only the members that the last
// Inspect asked can be called. Use it from one thread.
class MemberClient {
 public:
  static constexpr Duration kCallDeadline = std::chrono::seconds(5);

  // `on_return` is called from another thread when an unreachable member responds again.
  MemberClient(client::Dispatcher& dispatcher, const Clock& clock, std::function<void()> on_return);

  // Returns the reports of the members that respond. `observed` must have a state. If `secrets` is
  // null, the client certificate of an earlier call is used.
  model::ByName<model::Report> Inspect(const model::Observed& observed,
                                       const PodAddresses& pod_addresses,
                                       const access::Secrets* secrets);

  // Tells the members each other's addresses, if those have changed. A member forgets them when it
  // restarts, so with `unsettled` they are also resent periodically. Does not wait for responses.
  void HintAddresses(const model::Observed& observed, const PodAddresses& pod_addresses,
                     bool unsettled);

  // The connection is valid until the next Inspect.
  absl::StatusOr<const client::Connection*> ConnectionTo(const std::string& member) const;

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(const std::string& member, client::Method<Request, Response> method,
                                const Request& request, Duration deadline = kCallDeadline) const {
    QUORATE_ASSIGN_OR_RETURN(const client::Connection* connection, ConnectionTo(member));
    return connection->Call(method, request, deadline);
  }

  absl::StatusOr<admin::v1::ListAccessResponse> ListAccess(const std::string& leader);

 private:
  void RenewCredentials(const access::Secrets& secrets);

  const Clock& clock_;
  client::MemberPoller survey_;
  client::Credentials credentials_;
  std::string signer_;             // Of credentials_.
  model::ByName<bool> reachable_;  // In the last round.
  std::string last_hints_;         // The last addresses that were sent, and their receivers.
  Instant last_hints_at_;
};

}  // namespace quorate::io
