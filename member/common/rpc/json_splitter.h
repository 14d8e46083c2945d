#pragma once

#include <string_view>

#include "member/common/base/status.h"

namespace quorate::rpc {

// Finds where each of a run of JSON objects ends, while the text is still arriving. Whether an
// object is well formed is for the parser to say.
class JsonSplitter {
 public:
  // The length of the first object of `text` with the white space before it, or zero if it is not
  // whole yet. After zero, pass the same text with more; otherwise, what follows the object. It
  // fails if objects and arrays nest more than 96 deep.
  absl::StatusOr<size_t> Next(std::string_view text);

  bool inside_object() const { return depth_ > 0; }

 private:
  size_t seen_ = 0;
  // Of objects, and of arrays.
  size_t depth_ = 0;
  size_t array_depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace quorate::rpc
