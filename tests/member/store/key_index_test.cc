#include "member/store/key_index.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/fakes/machines/seeded_random.h"

namespace quorate::store {
namespace {

using machines::SeededRandom;

// Enough keys for three levels, with runs of them pruned so that whole nodes go.
TEST(KeyIndex, CountsAndVisitsAsAPlainSetDoesAtEveryRevision) {
  SeededRandom rng(1);
  const auto any_key = [&] { return fmt::format("{:05}", rng.Below(20'000)); };
  KeyIndex index;
  Revision revision = 0;
  std::set<std::string> live;
  std::map<Revision, std::set<std::string>> past;
  const auto change = [&](const std::string& key, bool deleted) {
    index.Update(key, [&](KeyEntry& entry) { entry.changes.push_back({++revision, 0, deleted}); });
    deleted ? (void)live.erase(key) : (void)live.insert(key);
  };
  for (int round = 0; round < 30; ++round) {
    for (int i = 0; i < 1500; ++i) change(any_key(), /*deleted=*/false);
    const std::string from = round % 10 == 9 ? "" : any_key();
    for (int i = rng.Below(4000); i > 0 && live.lower_bound(from) != live.end(); --i) {
      change(std::string(*live.lower_bound(from)), /*deleted=*/true);
    }
    if (round % 5 == 4) {
      past.clear();
      index.Prune(KeyRange::From(""), [](KeyEntry& entry) {
        if (!entry.live()) entry.changes.clear();
        return true;
      });
    }
    past[revision] = live;
    for (int i = 0; i < 10; ++i) {
      const auto& [then, keys] = rng.Pick(past);
      const std::string first = any_key();
      const std::string ends[] = {any_key(), any_key(), "", std::string(1, '\0')};
      const KeyRange range(first, rng.Pick(ends));
      std::vector<std::string> expected;
      std::ranges::copy_if(keys, std::back_inserter(expected),
                           [&](const std::string& key) { return range.Contains(key); });
      std::vector<std::string> visited;
      index.Visit(range, [&, then = then](const KeyEntry& entry) {
        if (entry.PutAt(then) != nullptr) visited.push_back(entry.key);
        return true;
      });
      ASSERT_EQ(visited, expected);
      ASSERT_EQ(index.Count(range, then), expected.size());
    }
  }
}

TEST(KeySet, CoversARangeOnlyIfItHoldsEveryKeyOfIt) {
  // A range is covered if these are: each bound, and a key between each two bounds.
  std::vector<std::string> probes;
  for (char letter = 'a'; letter <= 'h'; ++letter) {
    probes.insert(probes.end(), {{letter}, {letter, '\0'}, {letter, 'x'}});
  }
  SeededRandom rng(1);
  const std::string open_end(1, '\0');
  const auto any_range = [&] {
    const std::string& first = probes[rng.Below(probes.size() - 1)];
    if (rng.Chance(0.3)) return KeyRange(probes[rng.Below(8) * 3UL]);
    return KeyRange(first, rng.Chance(0.1) ? open_end : rng.Pick(probes));
  };
  for (int round = 0; round < 5000; ++round) {
    KeySet set;
    std::vector<KeyRange> added;
    for (int i = rng.Below(6); i > 0; --i) set.Add(added.emplace_back(any_range()));
    const KeyRange asked = any_range();
    if (asked.empty()) continue;
    const bool covered = std::ranges::all_of(probes, [&](const std::string& key) {
      return !asked.Contains(key) ||
             std::ranges::any_of(added, [&](KeyRange range) { return range.Contains(key); });
    });
    ASSERT_EQ(set.Covers(asked), covered) << "in round " << round;
  }
}

}  // namespace
}  // namespace quorate::store
