#include "tests/linearizability/lifetimes.h"

#include <algorithm>

#include "tests/linearizability/text.h"
#include "tests/linearizability/violation.h"

namespace quorate::linearizability {
namespace {

std::vector<const Call*> CallsOf(const std::vector<Call>& calls,
                                 std::initializer_list<Call::Kind> kinds) {
  std::vector<const Call*> chosen;
  for (const Call& call : calls) {
    if (std::ranges::count(kinds, call.kind) > 0) chosen.push_back(&call);
  }
  return chosen;
}

}  // namespace

Lifetimes Lifetimes::OfLeases(const std::vector<Call>& calls) {
  using enum Call::Kind;
  Lifetimes leases("a lease");
  leases.Read(CallsOf(calls, {kGrant, kRenew, kProbe, kRevoke, kLeases}));
  return leases;
}

Lifetimes Lifetimes::OfAccess(const std::vector<Call>& calls) {
  using enum Call::Kind;
  Lifetimes access("a user's access");
  access.Read(CallsOf(calls, {kAllow, kUse, kDeny}));
  return access;
}

void Lifetimes::Life::Found(const Call& call) {
  if (first_found == nullptr || call.returned < first_found->returned) first_found = &call;
  if (last_found == nullptr || call.called > last_found->called) last_found = &call;
}

// Until a call has found the lease or access, it may not have begun yet.
void Lifetimes::Life::Missed(const Call& call) {
  if (first_found != nullptr && first_found->returned < call.called) Ended(call);
}

void Lifetimes::Life::Ended(const Call& call) {
  if (first_ended == nullptr || call.returned < first_ended->returned) first_ended = &call;
  const Revision revision = call.answer->revision;
  if (revision == 0) return;
  if (lowest_ended == nullptr || revision < lowest_ended->answer->revision) lowest_ended = &call;
}

void Lifetimes::Read(const std::vector<const Call*>& own) {
  using enum Call::Kind;
  for (const Call* call : own) {
    if (call->kind == kLeases) {
      if (!call->succeeded()) continue;
      for (const std::string& name : call->answer->leases) lives_[name].Found(*call);
      continue;
    }
    Life& life = lives_[call->subject];
    const bool begins = call->kind == kGrant || call->kind == kAllow;
    const bool ends = call->kind == kRevoke || call->kind == kDeny;
    if (begins) life.beginning = call;
    if (begins || (call->kind == kRenew && call->succeeded())) {
      if (life.promise == nullptr || call->called > life.promise->called) life.promise = call;
    }
    if (ends && !call->refused()) life.asked_to_end = std::min(life.asked_to_end, call->called);
    if (call->succeeded()) life.Found(*call);
    if (call->succeeded() && ends) life.Ended(*call);
  }
  for (const Call* call : own) {
    if (call->kind != kLeases) {
      if (call->refused()) lives_[call->subject].Missed(*call);
    } else if (call->succeeded()) {
      for (auto& [name, life] : lives_) {
        if (std::ranges::count(call->answer->leases, name) == 0) life.Missed(*call);
      }
    }
  }
}

absl::Status Lifetimes::Check() const {
  for (const auto& [name, life] : lives_) {
    if (life.first_found == nullptr) continue;
    if (life.beginning == nullptr || life.first_found->returned < life.beginning->called) {
      return Violation(fmt::format("{} was found before it began, {}", noun_, name),
                       {ToText(*life.first_found)});
    }
    if (life.first_ended == nullptr) continue;
    if (life.first_ended->returned < EarliestEnd(name)) {
      return Violation(fmt::format("{} was missing before it could end, {}", noun_, name),
                       {ToText(*life.promise), ToText(*life.first_ended)});
    }
    if (life.first_ended->returned < life.last_found->called) {
      return Violation(fmt::format("{} was found after its end, {}", noun_, name),
                       {ToText(*life.first_ended), ToText(*life.last_found)});
    }
  }
  return absl::OkStatus();
}

Time Lifetimes::EarliestEnd(const std::string& name) const {
  const auto found = lives_.find(name);
  if (found == lives_.end()) return kNever;
  const Life& life = found->second;
  if (life.beginning == nullptr || life.beginning->kind != Call::Kind::kGrant) {
    return life.asked_to_end;
  }
  return std::min(life.asked_to_end, life.promise->called + life.beginning->number);
}

const Call* Lifetimes::EndedBy(const std::string& name) const {
  const auto found = lives_.find(name);
  return found == lives_.end() ? nullptr : found->second.lowest_ended;
}

}  // namespace quorate::linearizability
