// states/FORMAT.json is a state as that format has it, with every field and every name in use.
// Clusters hold such text, so a file that was released never changes.
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "member/common/base/disk.h"
#include "operator/model/json.h"
#include "tests/support/matchers.h"

namespace quorate::model {
namespace {

constexpr char kStoredStates[] = "tests/operator/model/states";

TEST(StoredState, TheCurrentFormatHasAFile) {
  const int format = Json::parse(WriteState({}))["format"];
  const std::string path = fmt::format("{}/{}.json", kStoredStates, format);
  ASSERT_OK(SystemDisk().Read(path)) << "copy the last one, and add what is new";
  EXPECT_EQ(Json::parse(*SystemDisk().Read(path))["format"], format);
}

TEST(StoredState, NothingOfAnyFormatIsLost) {
  for (const auto& file : std::filesystem::directory_iterator(kStoredStates)) {
    const std::string text = SystemDisk().Read(file.path()).value();
    const absl::StatusOr<State> state = ReadState(text);
    ASSERT_OK(state) << file;
    // A later format may add to it.
    for (const Json& edit : Json::diff(Json::parse(text), Json::parse(WriteState(*state)))) {
      EXPECT_TRUE(edit["op"] == "add" || edit["path"] == "/format") << file << " " << edit;
    }
  }
}

}  // namespace
}  // namespace quorate::model
