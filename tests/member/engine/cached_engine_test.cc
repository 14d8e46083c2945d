#include "member/engine/cached_engine.h"

#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "member/engine/memory_engine.h"
#include "member/engine/record_cache.h"
#include "member/engine/rocks_engine.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::engine {
namespace {

using Content = std::map<std::string, std::string>;

void ExpectRecord(const Reader& reader, const Content& content, const std::string& key) {
  std::string value;
  const absl::Status status = reader.Get(key, value);
  if (content.contains(key)) {
    ASSERT_OK(status);
    ASSERT_EQ(value, content.at(key)) << key;
  } else {
    ASSERT_TRUE(absl::IsNotFound(status)) << key;
  }
}

// The cache is so small that its ring wraps, its buckets overflow and some values do not fit.
TEST(CachedEngine, BehavesLikeAMapAndSoDoItsViews) {
  for (uint64_t seed = 0; seed < 20 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto any_key = [&] { return std::to_string(random() % (5 + seed * seed)); };
    const auto any_value = [&] {
      return std::to_string(random()) + std::string(random() % 128, 'x');
    };
    MemoryContent durable;
    const auto engine = WithCache(MakeMemoryEngine(durable), 4096);
    Content content;
    std::vector<std::pair<std::shared_ptr<const Reader>, Content>> views(4, {engine->View(), {}});
    for (int step = 0; step < 1000; ++step) {
      const std::string key = any_key();
      if (const uint64_t choice = random() % 100; choice < 50) {
        ASSERT_OK(engine->Write({{key, content[key] = any_value()}}));
      } else if (choice < 65) {
        content.erase(key);
        ASSERT_OK(engine->Write({{key, "never seen"}, {key, std::nullopt}}));
      } else if (choice < 75) {
        views[random() % views.size()] = {engine->View(), content};
      } else if (choice == 75) {
        content = {{key, any_value()}};
        const auto replacement = engine->Replace().value();
        ASSERT_OK(replacement->Add(key, content[key]));
        ASSERT_OK(replacement->Install());
      }
      for (const std::string& asked : {key, any_key()}) {
        ExpectRecord(*engine, content, asked);
        for (const auto& [view, then] : views) ExpectRecord(*view, then, asked);
      }
    }
  }
}

TEST(CachedEngine, AReaderOnAnotherThreadNeverPutsBackAnOldValue) {
  const TempDir folder;
  const auto engine = WithCache(OpenRocksEngine(folder.path(), true).value(), 4096);
  std::atomic<bool> done = false;
  std::thread reader([&] {
    for (std::string value; !done;) engine->Get("key", value).IgnoreError();
  });
  for (int i = 0; i < 5000 && !HasFailure(); ++i) {
    // Every other value is too large to keep.
    const Content content = {{"key", std::to_string(i) + std::string(i % 2 * 200, 'x')}};
    EXPECT_OK(engine->Write({{"key", content.at("key")}}));
    ExpectRecord(*engine, content, "key");
    // These push it out, so that the reader fetches it again.
    EXPECT_OK(engine->Write(Batch(40, {"other", std::string(100, 'x')})));
  }
  done = true;
  reader.join();
}

TEST(RecordCache, KeepsNearlyAllOfTheNewestRecordsThatFitAndNoOthers) {
  const std::string value(300, 'x');
  RecordCache cache(1 << 20);
  for (int i = 0; i < 10'000; ++i) cache.Add(std::to_string(i), value);
  const auto found_among = [&](int first, int count) {
    int found = 0;
    for (int i = first; i < first + count; ++i) {
      found += cache.Find(std::to_string(i), cache.end()) == value ? 1 : 0;
    }
    return found;
  };
  EXPECT_EQ(found_among(0, 6000), 0);
  EXPECT_GT(found_among(7000, 3000), 2950);
}

}  // namespace
}  // namespace quorate::engine
