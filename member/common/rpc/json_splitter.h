#pragma once

#include <string_view>

#include "member/common/base/status.h"

namespace quorate::rpc {

// Finds the end of each object in a sequence of JSON objects, while the text is still arriving. It
// does not check that an object is well formed; the parser does.
class JsonSplitter {
 public:
  // Returns the length of the first object in `text`, including white space before it, or zero if
  // the object is incomplete. After zero, pass the same text with more appended. Otherwise pass the
  // text after the object. Fails if objects and arrays nest more than 96 deep.
  absl::StatusOr<size_t> Next(std::string_view text);

  bool inside_object() const { return depth_ > 0; }

 private:
  size_t seen_ = 0;
  // The nesting depths of objects and of arrays.
  size_t depth_ = 0;
  size_t array_depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace quorate::rpc
