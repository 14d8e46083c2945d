#pragma once

#include <functional>
#include <string>

#include "member/common/client/member_poller.h"
#include "operator/model/step.h"
#include "operator/reconcile/admin_calls.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Who founds the cluster, and with which password for root.
admin::v1::FoundRequest FoundingRequest(const View& view, const model::ConfigMember& seed_member);

// One cluster's way to its members: by pod address, on their admin port. Use it from one thread.
// The calls go to members that the last Inspect asked.
class Members {
 public:
  static constexpr Duration kCallDeadline = std::chrono::seconds(5);

  // `on_return` is called from another thread when a silent member answers again.
  Members(client::Dispatcher& dispatcher, const Clock& clock, std::function<void()> on_return);

  // The reports of those that answer. The view must have a state. One without secrets is served
  // with the credentials of the last that had them.
  model::ByName<model::Report> Inspect(const View& view);

  // Tells the members where the others are, if that is news. A member forgets it when it restarts,
  // so with `unsettled` it is also repeated from time to time. It waits for no answer.
  void HintAddresses(const View& view, bool unsettled);

  // It is valid until the next Inspect.
  absl::StatusOr<const client::Connection*> ConnectionTo(const std::string& member) const;

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(const std::string& member, client::Method<Request, Response> method,
                                const Request& request, Duration deadline = kCallDeadline) const {
    QUORATE_ASSIGN_OR_RETURN(const client::Connection* connection, ConnectionTo(member));
    return connection->Call(method, request, deadline);
  }

  absl::Status BootstrapSeed(const View& view, const model::ConfigMember& seed_member);
  absl::Status Join(const View& view, const model::ConfigMember& learner);
  absl::Status Change(const View& view, const model::ChangeMembership& step);
  absl::Status MoveLeader(const model::MoveLeader& step);
  absl::Status ClearAlarm(const model::ClearAlarm& step);
  absl::StatusOr<admin::v1::ListAccessResponse> ListAccess(const std::string& leader);

 private:
  void RenewCredentials(const access::Secrets& secrets);

  const Clock& clock_;
  client::MemberPoller survey_;
  client::Credentials credentials_;
  std::string signer_;            // Of credentials_.
  model::ByName<bool> answered_;  // In the last round.
  std::string hinted_;            // What was last told to whom.
  Instant hinted_at_;
};

}  // namespace quorate::reconcile
