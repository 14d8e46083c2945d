#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "member/common/base/disk.h"
#include "member/common/base/log.h"
#include "tests/scenarios/runner.h"
#include "tests/support/matchers.h"

namespace quorate::scenarios {
namespace {

constexpr char kFolder[] = "tests/scenarios/stories";

// Returns the story with the actual output in place of the expected output.
std::string RunStory(const std::string& story) {
  ScenarioRunner runner;
  std::string actual;
  bool in_expectation = false;
  for (const absl::string_view text : absl::StrSplit(story, '\n')) {
    in_expectation &= !text.empty();
    if (in_expectation) continue;
    actual.append(text.data(), text.size()).append("\n");
    if (text == "----") {
      actual += runner.TakeOutput();
      in_expectation = true;
    } else if (!text.empty() && text[0] != '#') {
      runner.Run(Line::Parse(std::string(text)));
    }
  }
  EXPECT_OK(runner.safety());
  actual.pop_back();
  return actual + runner.TakeOutput();
}

class Scenario : public testing::TestWithParam<std::string> {};

TEST_P(Scenario, PrintsWhatItSays) {
  SetLogLevel(LogLevel::kOff);
  const std::string path = fmt::format("{}/{}", kFolder, GetParam());
  const std::string story = SystemDisk().Read(path).value();
  const std::string actual = RunStory(story);
  if (std::getenv("QUORATE_REWRITE") != nullptr) std::ofstream(path) << actual;
  EXPECT_EQ(actual, story);
}

INSTANTIATE_TEST_SUITE_P(Stories, Scenario, testing::ValuesIn(SystemDisk().List(kFolder).value()),
                         [](const auto& story) {
                           return std::filesystem::path(story.param).stem().string();
                         });

}  // namespace
}  // namespace quorate::scenarios
