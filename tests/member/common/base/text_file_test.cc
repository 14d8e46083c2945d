#include "member/common/base/text_file.h"

#include "tests/support/matchers.h"

namespace quorate {
namespace {

TEST(CheckPem, FailsOnlyForABlockThatOpenSslWouldSkip) {
  const std::string mark = "\xEF\xBB\xBF";
  const std::string block = "-----BEGIN X-----\r\nAA==\r\n-----END X-----";
  const std::string file = block + "\r\n";
  for (const std::string& text : {block, mark + file + mark + file, "subject=a\n\n" + file + file,
                                  "# " + file, std::string("0\x82\0\1", 4)}) {
    EXPECT_OK(CheckPem("f", text));
  }
  std::string wide;
  for (const char each : file) wide += {each, '\0'};
  const std::pair<std::string, const char*> cases[] = {
      {file + "\r\n" + mark + file, "line 5 of f has something before -----BEGIN"},
      {file + "  " + file, "line 4 of f"},
      {block + block, "line 3 of f"},
      {file + "-", "f is cut off in line 4"},
      {file + "-----BEGIN X509 C", "f is cut off in line 4"},
      {wide, "f has text in UTF-16"},
      {file + wide, "f has text in UTF-16"},
  };
  for (const auto& [text, fault] : cases) {
    EXPECT_THAT(CheckPem("f", text), Fails(absl::StatusCode::kInvalidArgument, fault));
  }
}

}  // namespace
}  // namespace quorate
