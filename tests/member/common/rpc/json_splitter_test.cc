#include "member/common/rpc/json_splitter.h"

#include <string>
#include <vector>

#include "tests/support/matchers.h"

namespace quorate::rpc {
namespace {

TEST(JsonSplitter, FindsTheSameObjectsHoweverTheTextArrives) {
  const std::vector<std::string> objects = {"\xEF\xBB\xBF{}", R"({"a":{"b":[{}]}})",
                                            "\r\n {\"}\":\"{\"}", R"({"\"}":"\\"})", "{}"};
  std::string text;
  for (const std::string& object : objects) text += object;
  for (size_t step = 1; step <= text.size(); ++step) {
    JsonSplitter splitter;
    std::vector<std::string> found;
    std::string input;
    for (size_t at = 0; at < text.size(); at += step) {
      input += text.substr(at, step);
      while (const size_t size = splitter.Next(input).value()) {
        found.push_back(input.substr(0, size));
        input.erase(0, size);
      }
    }
    EXPECT_EQ(found, objects) << step << " bytes at a time";
  }
}

TEST(JsonSplitter, RejectsTextThatIsNotAnObject) {
  for (const char* text : {"[{}]", ",{}", "}", "\"a\""}) {
    EXPECT_THAT(JsonSplitter().Next(text), Fails(absl::StatusCode::kInvalidArgument, "objects"));
  }
}

}  // namespace
}  // namespace quorate::rpc
