#pragma once

#include <list>
#include <optional>
#include <vector>

#include "member/follow/source_client.h"

namespace quorate::follow {

// Serves the requests that a standby cannot serve from its copy alone. Every member calls the
// source for its own clients. replica/source.h describes the methods.
//
// No member needs to know of a promotion in time. A write reaches the source before the fence, and
// is then copied, or it is refused, and is then made here after the promotion.
class Forwarder {
 public:
  using LeaseAnswer = api::PeerMessage::LeaseAnswer;
  using LeaseList = std::optional<std::vector<int64_t>>;

  Forwarder(Context& context, SourceClient& source);

  void CatchUp(Done done);
  void Write(api::Command command, Reply<api::Result> reply);
  void QueryLease(int64_t lease, bool renew, Reply<LeaseAnswer> reply);
  void ListLeases(Reply<LeaseList> reply);

  // Tells the other members what was forwarded since the last call. Call it often.
  void Tick();

 private:
  template <typename T>
  void Serve(Job<T> job, absl::AnyInvocable<void(T)> reply);

  Instant Deadline() const;
  bool Forwards() const;
  Step AwaitRole(Instant deadline);
  Step AwaitFreshRole(Instant deadline);
  Step ReadRevisions();
  Step AwaitSource(Instant deadline);
  Fetch<Revision> AskForRevision(Instant deadline);
  Step AwaitCopy(Revision revision, Instant deadline);

  absl::Status UnknownOutcome(const absl::Status& cause);
  Fetch<api::Result> Route(api::Command command);
  Step Admit(const api::Command& command, Instant deadline);
  Step AwaitEffect(const api::Command& command, const api::Result& result, Instant deadline);

  template <typename Response, typename Request>
  Fetch<std::optional<Response>> AskUnlessPrimary(std::string_view path, Request request,
                                                  Instant deadline);
  Fetch<LeaseAnswer> RouteQuery(int64_t lease, bool renew);
  Fetch<LeaseList> RouteList();

  Context& context_;
  SourceClient& source_;

  // Rounds of asking the source for its revision. Requests that arrive together share one.
  uint64_t rounds_wanted_ = 0;
  uint64_t rounds_started_ = 0;
  uint64_t rounds_finished_ = 0;
  absl::StatusOr<Revision> source_revision_;

  FollowCommand::Forwarded unreported_;
  Instant next_warning_;
  std::list<Step> jobs_;
};

}  // namespace quorate::follow
