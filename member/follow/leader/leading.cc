#include "member/follow/leader/leading.h"

#include <fmt/format.h>

#include <set>

#include "member/common/base/errors.h"
#include "member/common/base/log.h"

namespace quorate::follow {
namespace {

constexpr Duration kCommitPause = std::chrono::milliseconds(100);

absl::Status CheckRoom(const Context& context, uint64_t bytes) {
  if (context.store().alarms().Has(etcdserverpb::NOSPACE)) {
    return absl::ResourceExhaustedError(
        "the standby has the alarm NOSPACE; make room, and disarm it");
  }
  const int64_t quota = context.replica().QuotaBytes();
  if (quota < 0 || std::cmp_less(context.store().bytes() + bytes, quota)) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format(
      "the source's data does not fit the standby's quota of {} bytes; raise --quota-backend-bytes",
      quota));
}

Duration InheritedLag(const Context& context) {
  const admin::v1::FollowReport& report = context.state().report();
  const Duration reported = std::chrono::milliseconds(report.lag_ms());
  if (report.current_at_ms() == 0) return reported;
  const WallTime current_at{std::chrono::milliseconds(report.current_at_ms())};
  return std::max<Duration>(
      reported, context.replica().environment().clock.Wall() - current_at - Lag::kStampInterval);
}

bool TurnsAuthOff(const api::SourceChanges& changes) {
  const std::string key = store::RecordKey(store::Table::kAuthSettings);
  api::AuthSettings last;
  last.set_enabled(true);
  for (const api::Effects::Record& record : changes.records()) {
    if (record.key() == key && !last.ParseFromString(record.value())) return true;
  }
  return !last.enabled();
}

}  // namespace

Leading::Leading(Context& context, SourceClient* source, Stragglers& stragglers)
    : context(context),
      source(source),
      stragglers(stragglers),
      term(context.replica().core().term()),
      report(context.state().report()),
      lag(context.now() - InheritedLag(context)) {
  report.clear_progress();
}

Step Leading::Commit(FollowCommand command) {
  if (context.connectors().require_auth && TurnsAuthOff(command.changes())) co_return AuthIsOff();
  command.set_term(Raw(term));
  while (true) {
    QUORATE_AWAIT(const absl::Status outcome, context.Propose(command));
    if (outcome != errors::TimedOut() && outcome != errors::NeverProposed() &&
        outcome != errors::TooManyRequests()) {
      co_return outcome;
    }
    QUORATE_AWAIT_OR_RETURN(context.Sleep(kCommitPause));
  }
}

Step Leading::CommitChanges(api::SourceChanges changes) {
  const uint64_t bytes = changes.ByteSizeLong();
  while (true) {
    const absl::Status room = CheckRoom(context, bytes);
    QUORATE_AWAIT_OR_RETURN(Note("making room", room));
    if (room.ok()) break;
    QUORATE_AWAIT_OR_RETURN(context.Sleep(kCommitPause));
  }
  FollowCommand command;
  *command.mutable_changes() = std::move(changes);
  QUORATE_AWAIT_OR_RETURN(Commit(std::move(command)));
  co_return absl::OkStatus();
}

// A command that has timed out may still be in the log, and is applied before any later one.
Step Leading::Settle() {
  QUORATE_AWAIT_OR_RETURN(context.Until([this] { return context.proposing() == 0; }));
  FollowCommand nothing;
  nothing.mutable_forwarded();
  QUORATE_AWAIT_OR_RETURN(Commit(std::move(nothing)));
  co_return absl::OkStatus();
}

Step Leading::Note(const char* name, absl::Status outcome) {
  if (outcome.ok()) {
    errors.erase(name);
    co_return outcome;
  }
  if (source != nullptr) outcome = source->Explain(outcome);
  if (std::exchange(errors[name], outcome) != outcome) {
    LogWarning("following fails, will retry duty={} cause={}", name, Message(outcome));
  }
  if (!absl::IsAborted(outcome) || !context.following().standby() ||
      !context.state().diverged().empty()) {
    co_return absl::OkStatus();
  }
  FollowCommand command;
  command.set_diverged(std::string(Message(outcome)));
  // If this fails, the duty finds the same again.
  QUORATE_AWAIT([[maybe_unused]] const absl::Status recorded, Commit(std::move(command)));
  co_return absl::OkStatus();
}

std::string Leading::Error() const {
  std::set<std::string_view> messages;
  for (const auto& [duty, error] : errors) messages.insert(Message(error));
  return fmt::to_string(fmt::join(messages, "; also, "));
}

}  // namespace quorate::follow
