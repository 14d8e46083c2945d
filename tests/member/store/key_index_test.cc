#include "member/store/key_index.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "tests/fakes/machines/seeded_random.h"
#include "tests/support/seeds.h"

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
    index.Append(key, [&](const KeyEntry&) { return KeyUpdate{{++revision, 0, deleted}}; });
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
      for (std::optional<std::string> rest = ""; rest;) {
        rest = index.Prune(*rest, revision, 100, [](auto&&...) {});
      }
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
        if (entry.PutAt(then) != nullptr) visited.emplace_back(entry.key);
        return true;
      });
      ASSERT_EQ(visited, expected);
      ASSERT_EQ(index.Count(range, then), expected.size());
    }
  }
}

auto Fields(const KeyEntry& entry) {
  std::vector<Revision> revisions;
  for (const KeyChange change : entry.changes) revisions.push_back(change.revision);
  return std::tuple(std::string(entry.key), revisions, entry.create_revision, entry.version,
                    entry.lease, entry.checksum);
}

// Keys that are prefixes of each other, with bytes on both sides of 0x80, and with lengths and
// numbers on both sides of a varint's first byte.
TEST(KeyIndex, KeepsEveryKeyAndNumberWhilePruningRunsBetweenTheChanges) {
  struct Known {
    std::vector<KeyChange> changes;
    KeyState state;
  };
  SeededRandom rng(FromEnvironment("QUORATE_SEED", 1));
  const std::string pieces[] = {{'\0'}, "a", "\x80", "\xff", std::string(70, 'a')};
  const auto any_key = [&] {
    std::string key;
    for (int i = rng.Below(7); i >= 0; --i) key += rng.Pick(pieces);
    return key;
  };
  const auto any_number = [&] { return static_cast<int64_t>(rng.Next() >> rng.Below(64)); };

  KeyIndex index;
  std::map<std::string, Known> model;
  const auto expected = [&](const std::string& key) {
    const auto found = model.find(key);
    return Fields(found == model.end() ? KeyEntry{{}, key, {}}
                                       : KeyEntry{found->second.state, key, found->second.changes});
  };
  std::vector<std::string> key_at = {""};
  const auto drop = [&](std::string_view key, KeyChange change) {
    ASSERT_EQ(key, key_at[change.revision]);
    std::vector<KeyChange>& changes = model.at(key_at[change.revision]).changes;
    ASSERT_EQ(changes.front().revision, change.revision) << "the oldest goes first";
    changes.erase(changes.begin());
    if (changes.empty()) model.erase(key_at[change.revision]);
  };

  Revision compacted = 0;
  std::optional<std::string> rest;
  int sweeps = 0;
  for (Revision revision = 1; revision < 30'000; ++revision) {
    const std::string& key = key_at.emplace_back(any_key());
    const KeyUpdate update{{revision, 0, rng.Chance(0.3)},
                           {any_number(), any_number(), any_number(), rng.Next()}};
    index.Append(key, [&](const KeyEntry& before) {
      EXPECT_EQ(Fields(before), expected(key));
      return update;
    });
    model[key].changes.push_back(update.change);
    model[key].state = update.state;
    const std::string probe = any_key();
    ASSERT_EQ(Fields(index.Find(probe)), expected(probe));

    if (!rest && revision % 2000 == 0) std::tie(rest, compacted) = std::pair("", revision - 500);
    if (!rest || (rest = index.Prune(*rest, compacted, 1 + rng.Below(20), drop))) continue;
    ++sweeps;
    auto next = model.lower_bound(probe);
    index.Visit(KeyRange::From(probe), [&](const KeyEntry& entry) {
      EXPECT_EQ(entry.CountHidden(compacted), 0);
      EXPECT_EQ(Fields(entry), expected(next == model.end() ? "" : next++->first));
      return !HasFailure();
    });
    ASSERT_TRUE(next == model.end());
  }
  EXPECT_GT(sweeps, 10);
}

TEST(KeyIndex, PrunesAKeyWithVeryManyChangesInFewSteps) {
  KeyIndex index;
  constexpr Revision kChanges = 100'000;
  for (Revision revision = 1; revision <= kChanges; ++revision) {
    index.Append("lock", [&](const KeyEntry&) { return KeyUpdate{{revision}}; });
  }
  int steps = 0;
  for (std::optional<std::string> rest = ""; rest; ++steps) {
    rest = index.Prune(*rest, kChanges, 10, [](auto&&...) {});
  }
  EXPECT_EQ(index.Find("lock").changes.size(), 1);
  EXPECT_GT(steps, 16) << "no step is long";
  EXPECT_LT(steps, 200);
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
