#include "operator/reconcile/reconciler.h"

#include <stdexcept>

#include "tests/fakes/kubernetes/operator_driver.h"
#include "tests/support/matchers.h"

namespace quorate::reconcile {
namespace {

// A cluster whose members never start.
class TestOperator final : public kubernetes::OperatorDriver {
 public:
  TestOperator() {
    ResetLoop([](int failures) -> Duration { return std::chrono::seconds(failures); });
  }

  using OperatorDriver::loop;

  bool throws = false;

 private:
  Observation ReadObjects(ReadFrom) override { return kubernetes_.ReadKubernetes(); }
  void InspectMembers(const std::shared_ptr<Observation>&) override {
    if (throws) throw std::out_of_range("map::at");
  }
  absl::Status Execute(const model::Step& step) override {
    return kubernetes_.Write(step, *current());
  }
  absl::Status WriteStatus(const model::Json& status) override {
    return kubernetes_.WriteStatus(status, *current());
  }
  void UpdateDependentStatuses(const model::Status&) override {}
  void RecordEvent(const model::Event&) override {}
  Instant Now() const override { return {}; }
  WallTime Wall() const override { return {}; }
  uint64_t Next() override { return ++entropy_; }

  kubernetes::Kubernetes kubernetes_{/*nodes=*/3};
  uint64_t entropy_ = 0;
};

TEST(Reconciler, AnExceptionFailsOnlyItsPassAndIsBackedOffFrom) {
  TestOperator test;
  const auto reaches_fast_path = [&] {
    for (int i = 0; i < 100; ++i) {
      const PassResult result = test.loop().Pass();
      EXPECT_OK(result.status);
      if (result.fast_path) return true;
    }
    return false;
  };
  ASSERT_TRUE(reaches_fast_path());

  // The first pass throws on the fast path, and the second in a full pass.
  test.throws = true;
  for (const int failures : {1, 2}) {
    const PassResult result = test.loop().Pass();
    EXPECT_THAT(result.status, Fails(absl::StatusCode::kInternal, "map::at"));
    EXPECT_EQ(result.pause, std::chrono::seconds(failures));
  }
  test.throws = false;
  EXPECT_FALSE(test.loop().Pass().fast_path);
  EXPECT_TRUE(reaches_fast_path());
}

}  // namespace
}  // namespace quorate::reconcile
