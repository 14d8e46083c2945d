// Seeded histories: those of a sequential store pass, and no longer do once they are falsified.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "tests/linearizability/check.h"
#include "tests/linearizability/model.h"
#include "tests/linearizability/text.h"
#include "tests/support/seeds.h"

namespace quorate::linearizability {
namespace {

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }

  // Each operation takes effect at a moment between its call and its return, or is lost.
  History Run(int count, bool watched) {
    History history;
    if (watched) history.watches = {{"all", {"a", "z"}, 2}, {"some", AnyRange(), 2 + Below(9)}};
    Model model;
    for (Time now = 100; std::ssize(history.operations) < count; now += 10) {
      Operation operation{"c", now - Below(40), now + Below(40), AnyRequest(model)};
      const auto [reply, changes] = model.Try(operation.request);
      if (Below(5) > 0) operation.reply = reply;
      history.operations.push_back(operation);
      if (!operation.reply && Below(2) == 0) continue;
      model.Apply(changes);
      for (Watch& watch : history.watches) {
        Delivery delivery{now + 20, model.revision(), changes};
        std::erase_if(delivery.changes, [&](auto& one) { return !watch.range.Contains(one.key); });
        if (delivery.revision >= watch.from) watch.deliveries.push_back(delivery);
      }
    }
    std::ranges::shuffle(history.operations, random_);
    return history;
  }

  // Makes one change that no order can explain, or returns false. It needs the watch of all keys.
  bool Falsify(History& history) {
    Operation& operation = history.operations[Below(history.operations.size())];
    std::vector<Delivery>& deliveries = history.watches[0].deliveries;
    const auto delivery = deliveries.begin() + Below(deliveries.size() - 1);
    if (!operation.reply || operation.reply->results.empty()) return false;
    Reply& reply = *operation.reply;
    std::vector<Entry>& found = reply.results[Below(reply.results.size())];
    const int kind = Below(9);
    // A delete that finds nothing may have lost a race with one whose outcome is unknown.
    if (kind < 3 && std::ssize(found) < (kind == 2 ? 2 : 1)) return false;
    if (kind > 5 && delivery->changes.empty()) return false;
    if (kind == 0) found.back().value = "forged";
    if (kind == 1) --found.back().modified;
    if (kind == 2) found.pop_back();
    if (kind == 3) reply.succeeded = !reply.succeeded;
    if (kind == 4) reply.revision += std::ssize(history.operations) + 1;
    if (kind == 5) operation.called = operation.returned = deliveries.back().time + 1;
    if (kind == 6) deliveries.erase(delivery);
    if (kind == 7) deliveries.insert(delivery, Delivery(*delivery));
    if (kind == 8) delivery->changes.back().value = "forged";
    return kind != 5 || reply.revision < deliveries.back().revision;
  }

  // Makes a change after which the history may or may not be linearizable.
  void Disturb(History& history) {
    Operation& operation = history.operations[Below(history.operations.size())];
    const int shift = Below(120) - 60;
    if (operation.reply && Below(3) == 0) {
      operation.reply->revision += shift < 0 ? -1 : 1;
    } else if (Below(3) == 0) {
      operation.reply.reset();
    } else {
      operation.called += shift;
      operation.returned += shift;
    }
  }

 private:
  std::string AnyKey() { return std::string(1, static_cast<char>('a' + Below(3))); }
  Range AnyRange() { return {AnyKey(), Below(3) == 0 ? "z" : ""}; }
  Step Get() { return {Step::Kind::kGet, AnyRange()}; }
  Step Put(std::string key) { return {Step::Kind::kPut, {key}, std::to_string(++values_)}; }

  Request AnyRequest(const Model& model) {
    const std::string key = AnyKey();
    const Condition recent = Below(2) == 0 ? Condition{key, {}, model.revision() - Below(2)}
                                           : Condition{key, std::to_string(values_ - Below(2))};
    const Step remove{Step::Kind::kDelete, AnyRange()};
    const Request kinds[] = {
        {.then = {Get()}},        {.then = {Put(key)}},
        {.then = {remove}},       {{recent}, {Put(key)}, {Get()}},
        {{recent}, {remove}, {}}, {{{key}}, {Put(key), Get(), Put("d")}, {Get(), remove}}};
    return kinds[Below(std::size(kinds))];
  }

  std::mt19937_64 random_;
  int values_ = 0;
};

// The definition, with no use of revisions: tries every order of the operations that are `left`.
bool SomeOrderWorks(const Model& model, const std::vector<const Operation*>& left) {
  if (std::ranges::none_of(left, [](auto* each) { return each->reply.has_value(); })) return true;
  return std::ranges::any_of(left, [&](const Operation* next) {
    const auto precedes = [&](auto* each) { return each->reply && each->returned < next->called; };
    const auto [reply, changes] = model.Try(next->request);
    if (std::ranges::any_of(left, precedes) || reply != next->reply.value_or(reply)) return false;
    Model after = model;
    after.Apply(changes);
    std::vector<const Operation*> rest = left;
    std::erase(rest, next);
    return SomeOrderWorks(after, rest);
  });
}

uint64_t Seeds() { return FromEnvironment("QUORATE_SEEDS", 100); }

TEST(CheckerProperty, HistoriesOfASequentialStorePassAsText) {
  for (uint64_t seed = 0; seed < Seeds(); ++seed) {
    const bool watched = seed % 2 == 0;
    const std::string text = ToText(Generator(seed).Run(watched ? 200 : 40, watched));
    std::istringstream stream(text);
    const absl::StatusOr<History> history = Parse(stream);
    ASSERT_EQ(history.status(), absl::OkStatus());
    ASSERT_EQ(ToText(*history), text);
    ASSERT_EQ(Check(*history), absl::OkStatus()) << "seed " << seed << "\n" << text;
  }
}

TEST(CheckerProperty, FalsifiedHistoriesFail) {
  for (uint64_t seed = 0; seed < 5 * Seeds(); ++seed) {
    Generator generator(seed);
    const History honest = generator.Run(40, /*watched=*/true);
    History history = honest;
    while (!generator.Falsify(history)) history = honest;
    ASSERT_TRUE(absl::IsFailedPrecondition(Check(history))) << seed << "\n" << ToText(history);
  }
}

TEST(CheckerProperty, AgreesWithTryingEveryOrder) {
  uint64_t passed = 0;
  const uint64_t seeds = 10 * Seeds();
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    Generator generator(seed);
    History history = generator.Run(7, /*watched=*/false);
    for (int i = 0; i < 3; ++i) generator.Disturb(history);
    std::vector<const Operation*> all;
    for (const Operation& operation : history.operations) all.push_back(&operation);
    const bool expected = SomeOrderWorks(Model(), all);
    ASSERT_EQ(Check(history).ok(), expected) << "seed " << seed << "\n" << ToText(history);
    passed += expected;
  }
  EXPECT_GT(passed, seeds / 5);
  EXPECT_LT(passed, seeds * 4 / 5);
}

}  // namespace
}  // namespace quorate::linearizability
