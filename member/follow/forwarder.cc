#include "member/follow/forwarder.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/follow/forwarded_call.h"
#include "member/proxy/identity.h"
#include "member/requests/requests.h"

namespace quorate::follow {
namespace {

namespace pb = etcdserverpb;

constexpr size_t kMaxForwarded = 16384;
// Before a call that changes nothing is made again.
constexpr Duration kRetryPause = std::chrono::milliseconds(50);

template <typename T>
Step ReplyWith(Job<T> job, absl::AnyInvocable<void(T)> reply) {
  T outcome = co_await job;
  reply(std::move(outcome));
  co_return absl::OkStatus();
}

}  // namespace

Forwarder::Forwarder(Context& context, SourceClient& source) : context_(context), source_(source) {
  jobs_.push_back(ReadRevisions());
  jobs_.push_back(source.LearnMembers());
}

template <typename T>
void Forwarder::Serve(Job<T> job, absl::AnyInvocable<void(T)> reply) {
  jobs_.push_back(ReplyWith(std::move(job), std::move(reply)));
}

void Forwarder::Tick() {
  jobs_.remove_if([](const Step& job) { return job.done(); });
  if (unreported_.revisions().empty() && unreported_.leases().empty()) return;
  FollowCommand command;
  *command.mutable_forwarded() = std::exchange(unreported_, {});
  jobs_.push_back(context_.Propose(std::move(command)));
}

void Forwarder::CatchUp(Done done) { Serve(AwaitSource(Deadline()), std::move(done)); }

void Forwarder::Write(api::Command command, Reply<api::Result> reply) {
  if (jobs_.size() >= kMaxForwarded) Tick();
  if (jobs_.size() >= kMaxForwarded) return reply(errors::TooManyRequests());
  Serve(Route(std::move(command)), std::move(reply));
}

void Forwarder::QueryLease(int64_t lease, bool renew, Reply<LeaseAnswer> reply) {
  Serve(RouteQuery(lease, renew), std::move(reply));
}

void Forwarder::ListLeases(Reply<LeaseList> reply) { Serve(RouteList(), std::move(reply)); }

Instant Forwarder::Deadline() const {
  return context_.now() + context_.replica().options().request_timeout();
}

bool Forwarder::Forwards() const {
  return context_.following().standby() && !context_.following().promoting();
}

// Holds a request during a promotion. Afterwards the cluster is a primary, or may use its source.
Step Forwarder::AwaitRole(Instant deadline) {
  QUORATE_AWAIT_OR_RETURN(
      context_.Until([this] { return !context_.following().promoting(); }, deadline));
  if (context_.following().copying()) co_return store::StillCopying();
  if (context_.state().diverged().empty()) co_return absl::OkStatus();
  co_return absl::FailedPreconditionError("etcdserver: this standby has stopped following: " +
                                          context_.state().diverged());
}

// A member that has missed the promotion would go on reading from the old source.
Step Forwarder::AwaitFreshRole(Instant deadline) {
  QUORATE_AWAIT_OR_RETURN(context_.ReadIndex());
  QUORATE_AWAIT_OR_RETURN(AwaitRole(deadline));
  co_return absl::OkStatus();
}

Step Forwarder::ReadRevisions() {
  while (true) {
    QUORATE_AWAIT_OR_RETURN(context_.Until([this] { return rounds_wanted_ > rounds_started_; }));
    ++rounds_started_;
    const Revision copied = context_.revision();
    QUORATE_AWAIT(const absl::StatusOr<pb::ResponseHeader> header,
                  source_.ReadHeaderUnlessFenced());
    if (!header.ok()) {
      source_revision_ = header.status();
    } else if (header->revision() < copied) {
      source_revision_ = absl::FailedPreconditionError(
          "etcdserver: this standby's source has gone back to an earlier revision");
    } else {
      source_revision_ = header->revision();
    }
    rounds_finished_ = rounds_started_;
    context_.Recheck();
  }
}

Step Forwarder::AwaitSource(Instant deadline) {
  QUORATE_AWAIT_VALUE_OR_RETURN(const Revision revision, AskForRevision(deadline));
  QUORATE_AWAIT_OR_RETURN(AwaitCopy(revision, deadline));
  co_return absl::OkStatus();
}

// Zero once the cluster is a primary.
Fetch<Revision> Forwarder::AskForRevision(Instant deadline) {
  while (true) {
    QUORATE_AWAIT_OR_RETURN(AwaitRole(deadline));
    if (!Forwards()) co_return Revision{0};
    const uint64_t round = rounds_wanted_ = rounds_started_ + 1;
    context_.Recheck();
    QUORATE_AWAIT_OR_RETURN(
        context_.Until([&] { return rounds_finished_ >= round || !Forwards(); }, deadline));
    if (!Forwards()) continue;
    if (source_revision_.ok()) co_return source_revision_;
    const absl::Status failure = source_revision_.status();
    if (IsRefusal(failure) && !IsFenceRefusal(failure)) co_return source_.Explain(failure);
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kRetryPause));
    if (context_.now() >= deadline) co_return errors::TimedOut();
  }
}

Step Forwarder::AwaitCopy(Revision revision, Instant deadline) {
  return context_.Until(
      [this, revision] {
        return !context_.following().copying() &&
               (context_.revision() >= revision || !context_.following().standby());
      },
      deadline);
}

// The client gets the one error that etcd's clients never retry, and the log gets the cause.
absl::Status Forwarder::UnknownOutcome(const absl::Status& cause) {
  if (context_.now() >= next_warning_) {
    next_warning_ = context_.now() + std::chrono::seconds(1);
    LogWarning("a forwarded write may or may not have been made cause={}", Message(cause));
  }
  return errors::TimedOut();
}

Fetch<api::Result> Forwarder::Route(api::Command command) {
  const Instant deadline = Deadline();
  while (context_.now() < deadline) {
    if (!context_.following().standby()) {
      const Fetch<api::Result> local;
      requests::WriteLocally(context_.replica(), command, local.setter());
      absl::StatusOr<api::Result> made = co_await local;
      if (made.status() != store::StandbyRefusal()) co_return made;
    }
    QUORATE_AWAIT_OR_RETURN(Admit(command, deadline));
    if (!Forwards()) continue;

    const uint64_t generation = context_.state().generation();
    const Revision copied = context_.revision();
    QUORATE_AWAIT(absl::StatusOr<api::Result> result, SendToSource(source_, command));
    if (result.ok()) {
      if (result->revision() < copied + MadeRevision(*result) && !ChangesAccess(command)) {
        co_return UnknownOutcome(
            absl::AbortedError("the source has gone back to an earlier revision"));
      }
      QUORATE_AWAIT(const absl::Status copy, AwaitEffect(command, *result, deadline));
      if (!copy.ok()) co_return UnknownOutcome(copy);
      result->set_revision(std::max(result->revision(), copied));
      co_return result;
    }
    if (!IsRefusal(result.status())) co_return UnknownOutcome(result.status());
    if (IsFenceRefusal(result.status())) {
      QUORATE_AWAIT_OR_RETURN(context_.ReadIndex());
      if (context_.state().generation() != generation) continue;
    }
    co_return source_.Explain(result.status());
  }
  co_return errors::NeverProposed();
}

// The source sees only the standby's credential, so the caller's permissions are checked here.
Step Forwarder::Admit(const api::Command& command, Instant deadline) {
  QUORATE_AWAIT_OR_RETURN(AwaitFreshRole(deadline));
  // Who may revoke a lease depends on its keys.
  if (command.has_lease_revoke()) QUORATE_AWAIT_OR_RETURN(AwaitSource(deadline));
  if (!Forwards()) co_return absl::OkStatus();
  if (command.caller().trusted() && ChangesAccess(command)) {
    co_return absl::FailedPreconditionError(
        "etcdserver: the users and roles of a standby are its source's, and the admin listener "
        "cannot change them");
  }
  QUORATE_CO_RETURN_IF_ERROR(context_.store().Authorize(command));
  if (command.has_auth_disable() && context_.connectors().require_auth) co_return AuthIsOff();
  if (source_.IsLockedOutBy(command)) {
    co_return absl::FailedPreconditionError(
        "etcdserver: this standby logs in to its source as that user; make the change at the "
        "source, and update the standby's credentials");
  }
  context_.replica().OnTokenUse(command.caller());
  co_return absl::OkStatus();
}

// Succeeds once the store shows what the source has done, and it is sure to stay.
Step Forwarder::AwaitEffect(const api::Command& command, const api::Result& result,
                            Instant deadline) {
  if (MadeRevision(result)) unreported_.add_revisions(result.revision());
  if (command.has_lease_grant()) unreported_.add_leases(command.lease_grant().id());
  QUORATE_AWAIT_OR_RETURN(AwaitCopy(result.revision(), deadline));
  FollowCommand note;
  if (command.has_compact() && context_.following().standby()) {
    note.mutable_changes()->set_compact_revision(command.compact().revision());
    QUORATE_AWAIT(const absl::Status noted, context_.Propose(note));
    if (context_.following().standby()) QUORATE_CO_RETURN_IF_ERROR(noted);
  }
  if (command.has_compact() &&
      context_.store().history().compacted() < command.compact().revision()) {
    // The promotion came before the compaction was copied.
    const Fetch<api::Result> local;
    requests::WriteLocally(context_.replica(), command, local.setter());
    const absl::StatusOr<api::Result> made = co_await local;
    if (made.status() != errors::Compacted()) QUORATE_CO_RETURN_IF_ERROR(made.status());
  }
  if (ChangesAccess(command)) {
    note.set_access_changed(true);
    QUORATE_AWAIT_OR_RETURN(context_.Propose(note));
    const uint64_t wanted = context_.state().access_wanted();
    QUORATE_AWAIT_OR_RETURN(
        context_.Until([&] { return context_.state().access_as_of() >= wanted; }, deadline));
  }
  if (context_.following().standby()) co_return absl::OkStatus();
  // A source that was demoted passes a write back, so its revision may be one of this cluster's
  // own.
  if (context_.revision() < result.revision()) QUORATE_AWAIT_OR_RETURN(context_.ReadIndex());
  // Someone may have lifted the fence of an etcd, and a forced promotion has none.
  const FollowState& state = context_.state();
  const bool beyond =
      state.fence().alarm() != 0 && result.revision() > state.promotion().last_copied();
  co_return state.promotion().force() || beyond ? errors::TimedOut() : absl::OkStatus();
}

// For calls that do no harm if they are repeated, or are left unfinished.
template <typename Response, typename Request>
Fetch<std::optional<Response>> Forwarder::AskUnlessPrimary(std::string_view path, Request request,
                                                           Instant deadline) {
  while (context_.now() < deadline) {
    QUORATE_AWAIT_OR_RETURN(AwaitFreshRole(deadline));
    if (!Forwards()) co_return std::optional<Response>();
    const Fetch<Response> call = source_.Call<Response>(path, request);
    QUORATE_AWAIT_OR_RETURN(context_.Until([&] { return call.done() || !Forwards(); }, deadline));
    if (!call.done()) continue;
    if (call.result().ok()) co_return std::optional<Response>(*std::move(call.result()));
    const absl::Status& failure = call.result().status();
    if (IsRefusal(failure) && !IsFenceRefusal(failure)) co_return source_.Explain(failure);
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kRetryPause));
  }
  co_return errors::TimedOut();
}

// A renewal at the source still counts after a promotion, which restarts every lease later.
Fetch<Forwarder::LeaseAnswer> Forwarder::RouteQuery(int64_t lease, bool renew) {
  const Instant deadline = Deadline();
  LeaseAnswer answer;
  while (true) {
    if (!context_.following().standby()) {
      const Fetch<LeaseAnswer> local;
      context_.replica().QueryLease(lease, renew, local.setter());
      absl::StatusOr<LeaseAnswer> own = co_await local;
      if (own.status() != store::StandbyRefusal()) co_return own;
    }
    // An etcd that another standby has replaced still renews leases.
    if (!context_.state().report().from_quorate())
      QUORATE_AWAIT_OR_RETURN(StatusOf(AskForRevision(deadline)));
    if (renew) {
      pb::LeaseKeepAliveRequest request;
      request.set_id(lease);
      QUORATE_AWAIT_VALUE_OR_RETURN(
          const auto renewed,
          AskUnlessPrimary<pb::LeaseKeepAliveResponse>(proxy::kKeepAlivePath, request, deadline));
      if (!renewed) continue;
      unreported_.add_leases(lease);
      answer.set_granted_ttl(std::max<int64_t>(renewed->ttl(), 0));
      answer.set_remaining_ttl(answer.granted_ttl());
      co_return answer;
    }
    pb::LeaseTimeToLiveRequest request;
    request.set_id(lease);
    QUORATE_AWAIT_VALUE_OR_RETURN(const auto left, AskUnlessPrimary<pb::LeaseTimeToLiveResponse>(
                                                       kTimeToLivePath, request, deadline));
    if (!left) continue;
    answer.set_granted_ttl(left->grantedttl());
    answer.set_remaining_ttl(std::max<int64_t>(left->ttl(), 0));
    co_return answer;
  }
}

Fetch<Forwarder::LeaseList> Forwarder::RouteList() {
  const Instant deadline = Deadline();
  // A member of etcd lists what it has applied, so it must catch up first.
  QUORATE_AWAIT_OR_RETURN(context_.ReadIndex());
  QUORATE_AWAIT_OR_RETURN(AwaitSource(deadline));
  QUORATE_AWAIT_VALUE_OR_RETURN(const auto listed,
                                AskUnlessPrimary<pb::LeaseLeasesResponse>(
                                    kListLeasesPath, pb::LeaseLeasesRequest(), deadline));
  if (!listed) co_return LeaseList();
  std::vector<int64_t> ids;
  for (const pb::LeaseStatus& lease : listed->leases()) ids.push_back(lease.id());
  std::ranges::sort(ids);
  co_return LeaseList(std::move(ids));
}

}  // namespace quorate::follow
