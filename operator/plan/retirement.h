// Members that a recovery has left behind, and the founder that it has not yet put in their place.
// Their pods and claims are kept out of sight of the rules that run the cluster.
#pragma once

#include <string>
#include <vector>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Moves those pods and claims to `observed.aside`. Call it once, before Plan.
void SetAside(Observed& observed);

// The same observation with only the pods and claims that were set aside.
Observed LookAside(const Observed& observed);

// Retires every member, and ends the operation under way.
void RetireMembers(State& state, const Observed& observed);

// Gives up the founder, if there is one. No client has reached it, so its claim is deleted.
void DiscardSuccessor(State& state);

// Claims that appear under this id from now on are retired too.
void RememberFormerId(State& state, ClusterId id);

// Whose data a fenced-off cluster would start from now.
struct Choice {
  const RetiredMember* survivor = nullptr;  // The newest log among those that answer.
  std::vector<const RetiredMember*>
      rivals;  // They may have a newer one, so their pods are kept running.
  std::vector<const RetiredMember*> awaited;  // The rivals that have not been silent for too long.
};
Choice Choose(const Observed& observed);

}  // namespace quorate::plan
