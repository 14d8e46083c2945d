#include "operator/model/report.h"

#include <gmock/gmock.h>

#include "member/common/api/admin.pb.h"

namespace quorate::model {
namespace {

using admin::v1::InspectResponse;

TEST(Report, AJoiningVoterHasNoVote) {
  InspectResponse response;
  for (const auto role : {api::Member::VOTER, api::Member::JOINING_VOTER, api::Member::LEARNER}) {
    response.mutable_configuration()->add_members()->set_role(role);
  }
  const std::vector<ConfigMember> entries = ReadReport(response).configuration.entries;
  EXPECT_THAT(entries,
              testing::ElementsAre(ConfigMember{.voter = true}, ConfigMember{}, ConfigMember{}));
}

TEST(Report, HasDivergenceStallsAndDoubt) {
  InspectResponse response;
  EXPECT_FALSE(ReadReport(response).stalled());
  response.set_state(InspectResponse::DIVERGED);
  response.set_stalled_ms(4200);
  response.set_doubt_index(17);
  const Report report = ReadReport(response);
  EXPECT_EQ(report.state, MemberState::kDiverged);
  EXPECT_EQ(report.stalled_for, std::chrono::milliseconds(4200));
  EXPECT_EQ(report.doubt_index, LogIndex{17});
}

TEST(Report, AnUnknownStateIsNeitherBlankNorServing) {
  InspectResponse response;
  response.set_state(static_cast<InspectResponse::State>(99));
  EXPECT_EQ(ReadReport(response).state, MemberState::kStarting);
}

}  // namespace
}  // namespace quorate::model
