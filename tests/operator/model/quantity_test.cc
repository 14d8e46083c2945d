#include "operator/model/quantity.h"

#include <gtest/gtest.h>

namespace quorate::model {
namespace {

TEST(Quantity, IsAFiniteNumber) {
  EXPECT_EQ(Bytes("1.5Ki"), 1536);
  for (const char* text : {"nan", "inf", "-infGi", "1e308Ei"}) {
    EXPECT_EQ(ParseQuantity(text), std::nullopt) << text;
    EXPECT_EQ(Bytes(text), 0) << text;
  }
}

}  // namespace
}  // namespace quorate::model
