#include "member/diagnosis/spans.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>

#include "tests/fakes/machines/seeded_random.h"

namespace quorate::diagnosis {
namespace {

const std::string kIds = "-0123456789abcdef0123456789abcdef-00000000000000ff-";

TEST(Spans, AValidParentDecidesWhateverTheRate) {
  machines::SeededRandom dice(1);
  EXPECT_EQ(BeginSpan("00" + kIds + "00", TracingOptions::kMillion, dice), std::nullopt);
  for (const std::string& header :
       {"00" + kIds + "01", "00" + kIds + "03", "01" + kIds + "01-more"}) {
    const otlp::Span span = BeginSpan(header, 0, dice).value_or(otlp::Span());
    EXPECT_EQ(absl::BytesToHexString(span.trace_id()), kIds.substr(1, 32)) << header;
    EXPECT_EQ(absl::BytesToHexString(span.parent_span_id()), "00000000000000ff");
    EXPECT_EQ(span.span_id().size(), 8);
  }
}

TEST(Spans, AnyOtherHeaderIsIgnored) {
  machines::SeededRandom dice(1);
  const std::string valid = "00" + kIds + "01";
  std::vector<std::string> headers = {"ff" + kIds + "01", valid + "-more",
                                      "00-" + std::string(32, '0') + "-00000000000000ff-01"};
  for (size_t at = 0; at < valid.size(); ++at) {
    headers.push_back(valid.substr(0, at));
    headers.push_back(std::string(valid).replace(at, 1, "G"));
  }
  for (const std::string& header : headers) {
    EXPECT_EQ(BeginSpan(header, 0, dice), std::nullopt) << header;
    const otlp::Span own = BeginSpan(header, TracingOptions::kMillion, dice).value_or(otlp::Span());
    EXPECT_EQ(own.trace_id().size(), 16) << header;
    EXPECT_EQ(own.parent_span_id(), "");
  }
}

TEST(Spans, TheRateIsForAMillionCalls) {
  machines::SeededRandom dice(1);
  int traced = 0;
  for (int i = 0; i < 20'000; ++i) traced += BeginSpan("", 50'000, dice) ? 1 : 0;
  EXPECT_NEAR(traced, 1000, 100);
}

}  // namespace
}  // namespace quorate::diagnosis
