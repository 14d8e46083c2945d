#include "member/raft/membership.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/support/from_text.h"

namespace quorate::raft {
namespace {

// Why a healthy cluster of `voters` and the learner 100 refuses `change`. Empty if it does not.
std::string RefusalReason(uint64_t voters, const std::string& change) {
  api::Configuration configuration;
  std::vector<PeerView> peers = {{.id = MemberId{100}, .active = true, .caught_up = true}};
  for (uint64_t id = 1; id <= voters; ++id) {
    *configuration.add_members() =
        FromText<api::Member>(fmt::format("id: {} incarnation: 1 role: VOTER", id));
    if (id > 1) peers.push_back({.id = MemberId{id}, .active = true});
  }
  *configuration.add_members() = FromText<api::Member>("id: 100 incarnation: 1");
  const auto decision = DecideChange(configuration, FromText<api::MembershipChange>(change), peers,
                                     {.self = MemberId{1}});
  const auto* refusal = std::get_if<api::Refusal>(&decision);
  return refusal != nullptr ? refusal->detail() : "";
}

TEST(Membership, HasRoomForNineVoters) {
  for (const char* change :
       {"promote: 100", "add { id: 50 role: JOINING_VOTER peer_urls: 'http://new' }"}) {
    EXPECT_EQ(RefusalReason(8, change), "");
    EXPECT_EQ(RefusalReason(9, change), "at most 9 voters");
  }
}

}  // namespace
}  // namespace quorate::raft
