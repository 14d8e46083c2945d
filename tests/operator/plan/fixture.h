#pragma once

#include <gmock/gmock.h>

#include "tests/operator/plan/world.h"

namespace quorate::plan {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;

MATCHER_P3(Is, status, reason, part, "") {
  *result_listener << "which is " << arg.status << ", " << arg.reason << ": " << arg.message;
  return arg.status == status && arg.reason == reason &&
         arg.message.find(part) != std::string::npos;
}

// A settled cluster of three: demo-N is on nodeN, demo-1 leads, and two nodes are free.
class Cluster3 : public testing::Test {
 protected:
  static constexpr int kUnreachableFor = 300;

  void SetUp() override {
    ASSERT_TRUE(world_.Settle());
    world_.TakeChanges();
    world_.events.clear();
  }

  void Scale(int replicas) {
    world_.spec().replicas = replicas;
    ASSERT_TRUE(world_.Settle());
  }

  // Creates a QuorateOperation.
  void Ask(RequestType type, const std::string& member = "") {
    const std::string name = fmt::format("op-{}", world_.kube.requests.size() + 1);
    world_.kube.requests.push_back({.name = name, .uid = name, .type = type, .member = member});
  }

  // Such as "Restart demo-2".
  std::vector<std::string> LastSteps() {
    std::vector<std::string> steps;
    for (const VerifiedChange& step : LastOperation().steps) {
      steps.push_back(fmt::format("{} {}", Name(step.action), step.member));
    }
    return steps;
  }

  const RequestRecord& LastRequest() { return world_.state().requests.back(); }
  const Operation& LastOperation() { return world_.state().history.back(); }

  World world_;
};

}  // namespace quorate::plan
