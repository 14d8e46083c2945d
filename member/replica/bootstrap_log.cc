#include "member/replica/bootstrap_log.h"

#include <algorithm>

#include "member/common/api/storage.pb.h"
#include "member/common/base/hash.h"
#include "member/common/etcd/roles.h"
#include "member/replica/credentials.h"
#include "member/store/principal.h"
#include "member/store/tables.h"

namespace quorate::replica {
namespace {

// The first term has no leader to choose its term id. Seed members that start with the same data
// derive the same id, so a seed member with other data, or with no data, is detected as a fork.
constexpr uint64_t kEmptyStartTermId = 1;

api::Entry& AddEntry(api::LogWrite& log) {
  api::Entry& entry = *log.add_entries();
  entry.set_index(log.entries_size());
  entry.set_term(1);
  entry.set_term_id(kEmptyStartTermId);
  log.mutable_state()->set_term(entry.term());
  log.mutable_state()->set_commit(entry.index());
  return entry;
}

void AddCommand(api::LogWrite& log, api::Command& command) {
  command.mutable_caller()->set_trusted(true);
  AddEntry(log).set_command(command.SerializeAsString());
}

}  // namespace

api::LogWrite FirstEntries(std::vector<api::Member> voters) {
  std::ranges::sort(voters, {}, &api::Member::id);
  api::LogWrite log;
  api::Configuration& configuration = *AddEntry(log).mutable_configuration();
  configuration.set_index(1);
  for (api::Member& voter : voters) {
    voter.set_role(api::Member::VOTER);
    voter.DiscardUnknownFields();
    *configuration.add_members() = std::move(voter);
  }
  return log;
}

absl::StatusOr<api::LogWrite> FirstEntries(const admin::v1::FoundRequest& request, int bcrypt_cost,
                                           const Salt& salt, bool over_old_data) {
  api::LogWrite log = FirstEntries({request.member()});
  api::Command command;
  command.mutable_lease_decisions()->set_hold_imported(true);
  if (request.hold_leases()) AddCommand(log, command);
  command.mutable_auth_disable();
  if (over_old_data) AddCommand(log, command);
  if (request.root_password().empty()) {
    if (!request.enable_auth()) return log;
    return absl::InvalidArgumentError("auth cannot be enabled without a password for root");
  }
  command.mutable_user_delete()->set_name(etcd::kRoot);
  if (over_old_data) AddCommand(log, command);
  command.mutable_user_add()->set_name(etcd::kRoot);
  command.mutable_user_add()->set_password(request.root_password());
  if (const absl::Status hidden = ReplacePasswordWithHash(command, bcrypt_cost, salt);
      !hidden.ok()) {
    return absl::InvalidArgumentError(hidden.message());
  }
  AddCommand(log, command);
  command.mutable_role_add()->set_name(etcd::kRoot);
  AddCommand(log, command);
  command.mutable_user_grant_role()->set_user(etcd::kRoot);
  command.mutable_user_grant_role()->set_role(etcd::kRoot);
  AddCommand(log, command);
  if (request.enable_auth()) {
    command.mutable_auth_enable();
    AddCommand(log, command);
  }
  return log;
}

absl::Status MakeStateCoverFirstEntry(engine::Engine& engine, int64_t revision,
                                      int64_t compact_revision, api::LogWrite& log) {
  const api::Entry first = log.entries(0);
  log.mutable_entries()->DeleteSubrange(0, 1);
  log.mutable_reset()->set_index(first.index());
  log.mutable_reset()->set_term(first.term());
  const uint64_t term_id = Checksum(fmt::format("{} {}", revision, compact_revision));
  api::Position& start = *log.mutable_terms()->add_starts();
  start = log.reset();
  start.set_term_id(term_id);
  for (api::Entry& entry : *log.mutable_entries()) entry.set_term_id(term_id);

  api::Progress progress;
  *progress.mutable_applied() = log.reset();
  progress.set_revision(revision);
  progress.set_compact_revision(compact_revision);
  engine::Batch batch;
  store::Save(batch, store::Table::kMembers, "", first.configuration());
  store::Save(batch, store::Table::kProgress, "", progress);
  return engine.Write(batch);
}

}  // namespace quorate::replica
