#pragma once

#include <set>
#include <string>
#include <vector>

#include "tests/simulation/tokens.h"

namespace quorate::simulation {

// A person who changes the membership by hand, with a token and through any member, whatever the
// operator is doing. The members that this person adds are external: they run outside Kubernetes.
class Administrator {
 public:
  Administrator(Context& context, Tokens& tokens);

  void ChangeAnything();
  // Takes a step towards having no external member in the cluster. Returns whether none is left.
  bool RemoveExternalMembers();
  // Each change was applied at most once, and never if it was refused.
  void CheckReceipts();

 private:
  void RunExternalMembers();
  bool IsExternal(uint64_t id) const { return external_members_.contains(MemberId{id}); }
  api::MembershipChange Choose(const api::Configuration& configuration);
  void Ask(Machine& via, api::MembershipChange change);

  Context& context_;
  machines::SeededRandom& dice_;
  Tokens& tokens_;
  std::set<MemberId> external_members_;
  ClusterId cluster_{};
  int asked_ = 0;
  std::vector<std::string> refused_;
};

}  // namespace quorate::simulation
