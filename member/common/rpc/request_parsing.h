// A field can take two bytes in a request, and a hundred times as much once it is parsed. So a
// request's size does not bound its memory, and the number of its fields needs a limit too.
#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message.h>

#include <string_view>

#include "member/common/base/memory_budget.h"

namespace quorate::rpc {

// The most fields that one request may have, at any depth, with each item of a list counted.
size_t MaxRequestFields(const MemoryBudget& buffers);

// Parses protobuf's wire format.
absl::Status ParseRequest(std::string_view bytes, size_t max_fields,
                          google::protobuf::Message& request);

// Call it before parsing `text`.
absl::Status CheckJsonFields(std::string_view text, size_t max_fields);

}  // namespace quorate::rpc
