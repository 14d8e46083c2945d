#include "member/replica/genesis.h"

#include <algorithm>

#include "member/replica/credentials.h"
#include "member/store/principal.h"

namespace quorate::replica {
namespace {

api::Entry& AddEntry(api::LogWrite& log) {
  api::Entry& entry = *log.add_entries();
  entry.set_index(log.entries_size());
  entry.set_term(1);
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
                                           const Salt& salt) {
  api::LogWrite log = FirstEntries({request.member()});
  if (request.root_password().empty()) {
    if (!request.enable_auth()) return log;
    return absl::InvalidArgumentError("auth cannot be enabled without a password for root");
  }
  api::Command command;
  command.mutable_user_add()->set_name(store::kRoot);
  command.mutable_user_add()->set_password(request.root_password());
  if (const absl::Status hidden = HidePassword(command, bcrypt_cost, salt); !hidden.ok()) {
    return absl::InvalidArgumentError(hidden.message());
  }
  AddCommand(log, command);
  command.mutable_role_add()->set_name(store::kRoot);
  AddCommand(log, command);
  command.mutable_user_grant_role()->set_user(store::kRoot);
  command.mutable_user_grant_role()->set_role(store::kRoot);
  AddCommand(log, command);
  if (request.enable_auth()) {
    command.mutable_auth_enable();
    AddCommand(log, command);
  }
  return log;
}

}  // namespace quorate::replica
