#include "tests/linearizability/locks.h"

#include <algorithm>

#include "tests/linearizability/text.h"
#include "tests/linearizability/violation.h"

namespace quorate::linearizability {
namespace {

// With the slash.
std::string QueueOf(const std::string& key) { return key.substr(0, key.rfind('/') + 1); }
std::string LeaseOf(const std::string& key) { return key.substr(key.rfind('/') + 1); }

}  // namespace

Locks::Locks(const std::vector<Call>& calls, const Lifetimes& leases) : leases_(leases) {
  for (const Call& call : calls) {
    if (call.kind != Call::Kind::kLock && call.kind != Call::Kind::kUnlock) continue;
    Bid& bid = bids_[call.subject];
    if (call.kind == Call::Kind::kUnlock) {
      bid.unlocked = std::min(bid.unlocked, call.called);
      continue;
    }
    bid.called = std::min(bid.called, call.called);
    if (!call.succeeded()) {
      bid.failed = std::min(bid.failed, call.called);
    } else if (bid.won == nullptr || call.returned < bid.won->returned) {
      bid.won = &call;
    }
  }
}

absl::Status Locks::CheckExclusion() const {
  struct Hold {
    const Call* won = nullptr;
    Time end = 0;
  };
  std::vector<Hold> holds;
  for (const auto& [key, bid] : bids_) {
    const Time end = std::min(bid.unlocked, leases_.EarliestEnd(LeaseOf(key)));
    if (bid.won != nullptr && bid.won->returned < end) holds.push_back({bid.won, end});
  }
  std::ranges::sort(holds, {}, [](const Hold& hold) { return hold.won->returned; });
  std::map<std::string, Hold> latest;
  for (const Hold& hold : holds) {
    const Hold before = std::exchange(latest[QueueOf(hold.won->subject)], hold);
    if (before.won == nullptr || before.end <= hold.won->returned) continue;
    return Violation("two clients held one lock", {ToText(*before.won), ToText(*hold.won)});
  }
  return absl::OkStatus();
}

absl::Status Locks::CheckAnswer(const Call& call, const Model& model) {
  if (call.kind == Call::Kind::kUnlock && model.Has(call.subject)) {
    return Violation("a key outlived its Unlock", {ToText(call)});
  }
  if (call.kind != Call::Kind::kLock) return absl::OkStatus();
  const std::string head = model.Oldest(QueueOf(call.subject));
  if (head == call.subject) return absl::OkStatus();
  return Violation("a lock went to a key that was not first in its queue",
                   {ToText(call), fmt::format("the model has [{}] first", head)});
}

std::vector<Change> Locks::PossibleChanges(const Model& model, Time deadline) const {
  std::vector<Change> changes;
  for (const auto& [key, bid] : bids_) {
    if (bid.called > deadline) continue;
    changes.push_back({key, "", LeaseOf(key)});
    // An abandoned call removes the key, unless another call has acquired the lock with that key.
    const bool held = bid.won != nullptr && bid.won->answer->revision <= model.revision();
    const bool may_go = bid.unlocked <= deadline || (bid.failed <= deadline && !held);
    if (may_go && model.Has(key)) changes.push_back({key, std::nullopt});
  }
  return changes;
}

}  // namespace quorate::linearizability
