#include "member/replica/proposals.h"

#include "member/common/base/check.h"
#include "member/common/base/errors.h"

namespace quorate::replica {
namespace {

constexpr size_t kMaxProposals = 16384;
constexpr uint64_t kMaxForwardBytes = 1 << 20;

// Trimming keeps the log below this, unless disks stall so that nothing commits.
uint64_t MaxLogBytes(const Options& options) {
  return options.max_held_log_bytes + options.max_pending_bytes;
}

}  // namespace

// Request numbers start at random, so that an entry from before a restart matches no new request.
Proposals::Proposals(Context& context, WriteThrottle& throttle)
    : context_(context),
      throttle_(throttle),
      last_request_(context.environment.random.Next() / 2) {}

void Proposals::Add(api::Command command, Reply<api::Result> reply) {
  if (pending_.size() >= kMaxProposals || pending_bytes_ >= context_.options.max_pending_bytes) {
    return reply(errors::TooManyRequests());
  }
  AddUnbounded(std::move(command), std::move(reply));
}

void Proposals::AddUnbounded(api::Command command, Reply<api::Result> reply) {
  command.set_origin(Raw(context_.self));
  command.set_request(++last_request_);
  Pending pending{.command = command.SerializeAsString(),
                  .action = store::Operation::ActionOf(command),
                  .deadline = context_.now + context_.options.request_timeout(),
                  .reply = std::move(reply)};
  if (!context_.has_leader()) pending.waits_at_start = context_.waits.Read(context_.now);
  pending_bytes_ += pending.command.size();
  pending_.emplace_hint(pending_.end(), last_request_, std::move(pending));
  unsent_.push_back(last_request_);
  context_.wake();
  context_.stats.proposals_pending = pending_.size();
}

void Proposals::Receive(api::PeerMessage::Proposals& proposals) {
  const Term term = context_.core.term();
  if (context_.core.leadership() == nullptr || Term{proposals.term()} != term) return;
  if (std::exchange(inbox_term_, term) != term) TakeInbox();
  // Drop the commands. The member that sent them times them out.
  if (inbox_bytes_ >= 2 * context_.options.max_pending_bytes) return;
  for (std::string& command : *proposals.mutable_commands()) {
    inbox_bytes_ += command.size();
    inbox_.push_back({std::move(command), context_.now + context_.options.request_timeout()});
  }
}

std::vector<Proposals::Forwarded> Proposals::TakeInbox() {
  inbox_bytes_ = 0;
  return std::exchange(inbox_, {});
}

void Proposals::Flush() {
  raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr || inbox_term_ != context_.core.term()) TakeInbox();
  if (leadership == nullptr) return Forward();
  if (!leadership->accepts_proposals() || throttle_.exhausted()) return;
  if (context_.core.log().bytes() >= MaxLogBytes(context_.options)) return;
  if (HoldsBatch()) return;
  // While writes are throttled, a queue that always went first could starve the other queue.
  const bool own_first = throttle_.throttling() && context_.environment.random.Next() % 2 == 0;
  if (own_first) AppendOwn(*leadership);
  AppendForwarded(*leadership);
  if (!own_first) AppendOwn(*leadership);
}

bool Proposals::HoldsBatch() {
  const size_t waiting = unsent_.size() + inbox_.size();
  if (waiting == 0) return false;
  const raft::Log& log = context_.core.log();
  const std::optional<Instant> until =
      pacer_.HoldUntil(context_.now, waiting, /*overlapping=*/log.committed() < log.last().index);
  if (until && !std::exchange(wake_due_, true)) {
    context_.environment.executor.After(*until - context_.now, [this] {
      wake_due_ = false;
      context_.wake();
    });
  }
  return until.has_value();
}

void Proposals::AppendForwarded(raft::Leadership& leadership) {
  for (Forwarded& forwarded : TakeInbox()) {
    if (context_.now >= forwarded.deadline) continue;
    if (throttle_.Admit(forwarded.command.size())) {
      leadership.Propose(std::move(forwarded.command));
    } else {
      inbox_bytes_ += forwarded.command.size();
      inbox_.push_back(std::move(forwarded));
    }
  }
}

void Proposals::MarkSent(Pending& pending) const {
  // A command that an earlier leader may still commit would be applied twice.
  QUORATE_CHECK(pending.term == Term{}, "sending a command twice: sent_in={} term={}",
                Raw(pending.term), Raw(context_.core.term()));
  pending.term = context_.core.term();
  if (!pending.waits_at_start) pending.waits_at_start = context_.waits.Read(context_.now);
}

void Proposals::AppendOwn(raft::Leadership& leadership) {
  std::erase_if(unsent_, [&](uint64_t number) {
    const auto request = pending_.find(number);
    if (request == pending_.end()) return true;
    if (!throttle_.Admit(request->second.command.size())) return false;
    MarkSent(request->second);
    leadership.Propose(request->second.command);
    return true;
  });
}

void Proposals::Forward() {
  if (unsent_.empty() || !context_.has_leader()) return;
  api::PeerMessage message;
  api::PeerMessage::Proposals& batch = *message.mutable_proposals();
  batch.set_term(Raw(context_.core.term()));
  uint64_t bytes = 0;
  const auto send = [&] {
    if (std::exchange(bytes, 0) > 0) context_.Send(context_.core.leader(), message);
    batch.clear_commands();
  };
  for (const uint64_t number : unsent_) {
    const auto request = pending_.find(number);
    if (request == pending_.end()) continue;
    MarkSent(request->second);
    batch.add_commands(request->second.command);
    bytes += request->second.command.size();
    if (bytes >= kMaxForwardBytes) send();
  }
  send();
  unsent_.clear();
}

void Proposals::OnApplied(Term term) {
  if (term <= applied_term_) return;
  applied_term_ = term;
  for (auto& [number, pending] : pending_) {
    if (pending.term == Term{} || pending.term >= term) continue;
    pending.term = {};
    unsent_.push_back(number);
    context_.wake();
  }
}

void Proposals::OnResult(store::CommandResult outcome, Instant now) {
  const auto request = pending_.find(outcome.request);
  if (request != pending_.end()) Finish(request, std::move(outcome.result), now);
}

void Proposals::OnSnapshot(Term term) {
  std::vector<uint64_t> unknown;
  for (const auto& [number, pending] : pending_) {
    if (pending.term != Term{} && pending.term <= term) unknown.push_back(number);
  }
  for (const uint64_t number : unknown) OnResult({number, errors::TimedOut()}, context_.now);
}

void Proposals::Expire() {
  while (!empty() && pending_.begin()->second.deadline <= context_.now) {
    ++context_.stats.proposals_failed;
    const bool sent = pending_.begin()->second.term != Term{};
    const errors::Error unsent =
        throttle_.throttling() ? errors::TooManyRequests : errors::NeverProposed;
    Finish(pending_.begin(), sent ? errors::TimedOut() : unsent(), context_.now);
  }
  std::erase_if(unsent_, [&](uint64_t number) { return !pending_.contains(number); });
}

void Proposals::FailAll(const absl::Status& status) {
  while (!empty()) Finish(pending_.begin(), status, context_.now);
}

void Proposals::Finish(Requests::iterator request, absl::StatusOr<api::Result> result,
                       Instant now) {
  const Instant arrived = request->second.deadline - context_.options.request_timeout();
  // As in etcd, a request has succeeded once it is applied, even if the store rejected it.
  const bool applied = request->second.term != Term{} && !absl::IsUnavailable(result.status());
  context_.stats.writes.Add({request->second.action, applied}, now - arrived);
  const std::optional<RequestPhases>& start = request->second.waits_at_start;
  const ReplyScope scope(start ? context_.waits.Since(*start, now) : RequestPhases());
  Reply<api::Result> reply = std::move(request->second.reply);
  pending_bytes_ -= request->second.command.size();
  pending_.erase(request);
  context_.stats.proposals_pending = pending_.size();
  reply(std::move(result));
}

}  // namespace quorate::replica
