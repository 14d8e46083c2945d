#include "member/engine/overlay_engine.h"

#include <gtest/gtest.h>

#include "member/engine/memory_engine.h"
#include "tests/support/matchers.h"

namespace quorate::engine {
namespace {

std::string FirstRecords(const Reader& reader, std::string_view start, int most) {
  std::string text;
  EXPECT_OK(reader.Scan(start, [&](std::string_view key, std::string_view value) {
    text += fmt::format("{}={} ", key, value);
    return --most > 0;
  }));
  return text;
}

TEST(OverlayEngine, ReadsAsAnEngineThatTookTheSameWrites) {
  MemoryContent content = {{"b", "old"}, {"d", "old"}, {"f", "old"}, {"h", "old"}};
  const auto expected = MakeMemoryEngine(content);
  const auto overlay = MakeOverlayEngine(expected->View());
  const auto before = overlay->View();
  const Batch batch = {{"a", "new"},        {"c", "new"},        {"d", "new"}, {"e", std::nullopt},
                       {"f", std::nullopt}, {"g", std::nullopt}, {"i", "new"}, {"j", "new"}};
  ASSERT_OK(expected->Write(batch));
  ASSERT_OK(overlay->Write(batch));
  EXPECT_EQ(FirstRecords(*before, "", 9), "b=old d=old f=old h=old ");
  for (char letter = 'a'; letter <= 'k'; ++letter) {
    const std::string key(1, letter);
    std::string value;
    std::string expected_value;
    EXPECT_EQ(overlay->Get(key, value).code(), expected->Get(key, expected_value).code()) << key;
    EXPECT_EQ(value, expected_value);
    for (int most = 1; most < 9; ++most) {
      EXPECT_EQ(FirstRecords(*overlay, key, most), FirstRecords(*expected, key, most));
    }
  }
}

}  // namespace
}  // namespace quorate::engine
