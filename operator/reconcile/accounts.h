// The users and roles that the members hold, on their way to the plan and back.
#pragma once

#include "operator/reconcile/members.h"
#include "operator/reconcile/view.h"

namespace quorate::reconcile {

// Asks the leader for its users and roles, if the view's reports show a leader.
void ObserveAccounts(View& view, Members& members);

// Asks again, and needs no secrets. True if the answer is not the one that the view was made from.
bool AccountsHaveChanged(const View& view, Members& members);

// Brings the status of each QuorateUser and QuorateRole up to date.
void ShowAccounts(const View& view, Store& store);

absl::Status CarryOut(const model::ChangeAccounts& step, const View& view, Members& members);

}  // namespace quorate::reconcile
