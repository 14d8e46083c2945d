// Reads the users and roles that the members have.
#pragma once

#include "operator/io/member_client.h"
#include "operator/observe/view.h"

namespace quorate::observe {

// Asks the leader for its users and roles, if the view's reports show a leader.
void ObserveAccounts(View& view, io::MemberClient& members);

// Asks the leader again, and needs no Secrets. True if the response differs from the one in the
// view.
bool AccountsHaveChanged(const View& view, io::MemberClient& members);

}  // namespace quorate::observe
