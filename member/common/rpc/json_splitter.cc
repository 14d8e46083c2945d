#include "member/common/rpc/json_splitter.h"

namespace quorate::rpc {
namespace {

// White space, and the bytes of the byte order mark with which some editors begin a file.
constexpr std::string_view kIgnoredBetweenObjects = " \t\r\n\xEF\xBB\xBF";

// A Txn that is nested more deeply would take effect, but protobuf could not print its response.
constexpr size_t kMaxJsonDepth = 96;

}  // namespace

absl::StatusOr<size_t> JsonSplitter::Next(std::string_view text) {
  while (seen_ < text.size()) {
    const char c = text[seen_++];
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c == '{') {
      ++depth_;
    } else if (depth_ == 0) {
      if (kIgnoredBetweenObjects.find(c) != std::string_view::npos) continue;
      return absl::InvalidArgumentError(
          "the body must be JSON objects, one after another, with nothing between them");
    } else if (c == '"') {
      in_string_ = true;
    } else if (c == '[') {
      ++array_depth_;
    } else if (c == ']' && array_depth_ > 0) {
      --array_depth_;
    } else if (c == '}' && --depth_ == 0) {
      array_depth_ = 0;
      return std::exchange(seen_, 0);
    }
    if (depth_ + array_depth_ > kMaxJsonDepth) {
      return absl::InvalidArgumentError(
          fmt::format("the body nests objects and arrays over {} deep", kMaxJsonDepth));
    }
  }
  return 0;
}

}  // namespace quorate::rpc
