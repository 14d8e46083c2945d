#include "member/proxy/key_space.h"

#include <gtest/gtest.h>

#include "member/common/etcd/key_range.h"
#include "tests/fakes/machines/seeded_random.h"

namespace quorate::proxy {
namespace {

TEST(KeySpace, ARangeHoldsTheSameKeysUnderThePrefixAndNoOthers) {
  machines::SeededRandom dice(1);
  const auto bytes = [&](int least) {
    constexpr std::string_view kAwkward{"\0a\xfe\xff", 4};
    std::string text(least + dice.Below(3), '\0');
    for (char& byte : text) byte = dice.Pick(kAwkward);
    return text;
  };
  for (int round = 0; round < 20'000; ++round) {
    const std::string prefix = bytes(1);
    const std::string first = bytes(1);
    const std::string end = bytes(0);
    std::string outer_first = first;
    std::string outer_end = end;
    KeySpace(prefix).AddPrefixToRange(outer_first, outer_end);
    const std::string key = (dice.Chance(0.5) ? prefix : "") + bytes(1);
    const bool inside =
        key.starts_with(prefix) && etcd::KeyRange(first, end).Contains(key.substr(prefix.size()));
    ASSERT_EQ(etcd::KeyRange(outer_first, outer_end).Contains(key), inside) << "round " << round;
  }
}

}  // namespace
}  // namespace quorate::proxy
