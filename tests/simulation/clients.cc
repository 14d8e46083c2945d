#include "tests/simulation/clients.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/replica/replica.h"
#include "member/requests/kv.h"
#include "member/requests/requests.h"

namespace quorate::simulation {
namespace {

namespace pb = etcdserverpb;

pb::TxnRequest AsRequest(const ReferenceHistory::Write& write) {
  pb::TxnRequest request;
  if (write.if_modified_at) {
    pb::Compare& compare = *request.add_compare();
    compare.set_key(write.key);
    compare.set_target(pb::Compare::MOD);
    compare.set_mod_revision(*write.if_modified_at);
  }
  pb::PutRequest& put = *request.add_success()->mutable_request_put();
  put.set_key(write.key);
  put.set_value(write.value);
  put.set_lease(write.lease);
  if (!write.deletes.empty())
    request.add_success()->mutable_request_delete_range()->set_key(write.deletes);
  return request;
}

// No message and its response take less than this on the simulated network.
constexpr Duration kShortestRoundTrip = std::chrono::milliseconds(1);

bool HasOtherVoters(const Machine& machine) {
  const auto& members = machine.last_replica()->core().log().configuration().members();
  return std::ranges::count(members, api::Member::VOTER, &api::Member::role) > 1;
}

pb::RangeRequest AllKeys() {
  pb::RangeRequest request;
  request.set_key("k");
  request.set_range_end("l");
  return request;
}

}  // namespace

// With many keys, a read of all keys is large enough to run on a worker thread.
Clients::Clients(Context& context, ReferenceHistory& history, Tokens& tokens)
    : context_(context),
      dice_(context.dice),
      history_(history),
      tokens_(tokens),
      leases_(context, tokens),
      keys_(dice_.Chance(0.8) ? 5 : 80),
      password_changes_(dice_.Chance(0.2) ? 0.01 : 0),
      compacted_(history.first_revision() > 1 ? history.first_revision() : 0) {}

std::string Clients::AnyKey() { return fmt::format("k{}", dice_.Below(keys_)); }

void Clients::Act(Machine& machine) {
  if (!tokens_.Prepare(machine)) return;
  leases_.Check(machine);
  if (dice_.Chance(0.002)) return tokens_.LogIn(machine);
  if (dice_.Chance(password_changes_)) return tokens_.ChangePassword(machine);
  if (dice_.Chance(0.03)) return Compact(machine);
  if (dice_.Chance(0.02)) return leases_.Grant(machine);
  if (dice_.Chance(0.1)) return leases_.Renew(machine);
  if (dice_.Chance(0.08)) return Compare(machine);
  dice_.Chance(0.55) ? Write(machine, ChooseWrite()) : Read(machine, ChooseRead());
}

void Clients::Probe(Machine& machine) {
  probing_ = true;
  if (!tokens_.Prepare(machine)) return;
  Write(machine, {.key = AnyKey()});
  Read(machine, AllKeys());
}

bool Clients::Passed(const Machine& machine) const {
  return written_through_.contains(machine.id()) && read_through_.contains(machine.id());
}

ReferenceHistory::Write Clients::ChooseWrite() {
  ReferenceHistory::Write write{.key = AnyKey()};
  if (dice_.Chance(0.3)) write.if_modified_at = history_.ModifiedAt(write.key, history_.revision());
  if (dice_.Chance(0.1)) write.lease = leases_.Any();
  if (dice_.Chance(0.2)) write.deletes = AnyKey();
  if (write.deletes == write.key) write.deletes.clear();
  return write;
}

void Clients::Write(Machine& machine, ReferenceHistory::Write wanted) {
  // Some values span several sectors, so that they can be torn.
  ReferenceHistory::Write& write =
      history_.Register(std::move(wanted), dice_.Chance(0.1) ? 1500 : 1);
  const Tokens::Use use = tokens_.Pick();
  requests::Txn(*machine.replica(), use.caller(), AsRequest(write),
                [this, use, &machine, &write, probe = probing_,
                 floor = history_.revision()](const absl::StatusOr<pb::TxnResponse>& response) {
                  history_.Follow(machine);
                  const absl::Status& status = response.status();
                  if (absl::IsUnavailable(status))
                    return context_.Count("checked: writes of unknown outcome");
                  write.refused = !status.ok() || !response->succeeded();
                  context_.Require(!write.refused || write.applied_at == 0,
                                   "the write of revision {} was said to have had no effect",
                                   write.applied_at);
                  if (write.lease != 0 && status == errors::LeaseNotFound()) return;
                  if (!tokens_.CheckResult(use, status)) return;
                  OnWritten(write, floor, *response);
                  if (probe) written_through_.insert(machine.id());
                });
}

void Clients::OnWritten(ReferenceHistory::Write& write, Revision floor,
                        const pb::TxnResponse& response) {
  const Revision revision = response.header().revision();
  if (response.succeeded()) {
    context_.Require(write.applied_at == revision,
                     "a write was acknowledged at revision {}, and applied at {}", revision,
                     write.applied_at);
    return context_.Count("checked: writes");
  }
  context_.Require(revision >= floor && write.if_modified_at &&
                       write.if_modified_at != history_.ModifiedAt(write.key, revision),
                   "a condition was said to fail at revision {}, which it does not", revision);
  context_.Count("checked: writes whose condition failed");
}

pb::RangeRequest Clients::ChooseRead() {
  pb::RangeRequest request;
  if (dice_.Chance(0.5)) {
    request = AllKeys();
  } else {
    request.set_key(AnyKey());
  }
  if (dice_.Chance(0.2)) {
    request.set_serializable(true);
  } else if (dice_.Chance(0.2)) {
    request.set_revision(std::max<Revision>(history_.revision() - dice_.Below(20), 1));
  }
  return request;
}

void Clients::Read(Machine& machine, const pb::RangeRequest& request) {
  const Tokens::Use use = tokens_.Pick();
  requests::Range(*machine.replica(), use.caller(), request,
                  [this, use, &machine, request, probe = probing_, began = context_.world.now(),
                   had_other_voters = HasOtherVoters(machine),
                   floor = history_.revision()](const absl::StatusOr<pb::RangeResponse>& response) {
                    history_.Follow(machine);
                    const bool too_old = request.revision() != 0 && request.revision() < compacted_;
                    if (too_old && response.status() == errors::Compacted()) return;
                    if (!tokens_.CheckResult(use, response.status(), !request.serializable()))
                      return;
                    // A deposed leader's stale answer is rare, so also check what prevents it.
                    const bool needs_quorum =
                        !request.serializable() && had_other_voters && HasOtherVoters(machine);
                    context_.Require(
                        !needs_quorum || context_.world.now() - began >= kShortestRoundTrip,
                        "{} answered a linearizable read before it could hear from another member",
                        machine.name());
                    OnRead(request, floor, *response);
                    if (probe) read_through_.insert(machine.id());
                  });
}

void Clients::OnRead(const pb::RangeRequest& request, Revision floor,
                     const pb::RangeResponse& response) {
  const Revision current = response.header().revision();
  context_.Require(request.serializable() || current >= floor,
                   "a read got revision {}, although {} was applied before it began", current,
                   floor);
  const Revision revision = request.revision() != 0 ? request.revision() : current;
  std::vector<const mvccpb::KeyValue*> expected;
  if (!request.range_end().empty()) {
    expected = history_.All(revision);
  } else if (const mvccpb::KeyValue* record = history_.Find(request.key(), revision)) {
    expected.push_back(record);
  }
  const auto same = [](const auto& read, const auto* written) { return Same(read, *written); };
  context_.Require(response.count() == std::ssize(expected) &&
                       std::ranges::equal(response.kvs(), expected, same),
                   "a read of revision {} shows what was not written", revision);
  context_.Count("checked: reads");
}

// A Txn with a compare and no operation, as a client asks whether a lock is still its own.
void Clients::Compare(Machine& machine) {
  const std::string key = AnyKey();
  const Revision floor = history_.revision();
  const Revision modified_at = history_.ModifiedAt(key, floor);
  pb::TxnRequest request = AsRequest({.key = key, .if_modified_at = modified_at});
  request.clear_success();
  const Tokens::Use use = tokens_.Pick();
  requests::Txn(*machine.replica(), use.caller(), std::move(request),
                [=, this, &machine](const absl::StatusOr<pb::TxnResponse>& response) {
                  history_.Follow(machine);
                  if (!tokens_.CheckResult(use, response.status())) return;
                  const Revision revision = response->header().revision();
                  context_.Require(
                      revision >= floor,
                      "a compare got revision {}, although {} was applied before it began",
                      revision, floor);
                  context_.Require(
                      response->succeeded() == (history_.ModifiedAt(key, revision) == modified_at),
                      "a compare at revision {} has the wrong outcome", revision);
                  context_.Count("checked: compares");
                });
}

void Clients::Compact(Machine& machine) {
  const Revision revision = std::max<Revision>(history_.revision() - dice_.Below(10), 1);
  compacted_ = std::max(compacted_, revision);
  api::Command command;
  command.mutable_compact()->set_revision(revision);
  const Tokens::Use use = tokens_.Pick();
  requests::Write(*machine.replica(), use.caller(), std::move(command),
                  [this, use](const absl::StatusOr<api::Result>& result) {
                    if (result.status() != errors::Compacted())
                      tokens_.CheckResult(use, result.status());
                  });
}

}  // namespace quorate::simulation
