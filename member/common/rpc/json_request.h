#pragma once

#include <google/protobuf/message.h>

#include <string_view>

#include "member/common/base/status.h"

namespace quorate::rpc {

// Fills `message` from one JSON object, by the rules of Go's protojson as etcd's gateway uses it.
// Protobuf's own C++ parser takes text that is not JSON, and refuses some that protojson takes.
//
// The message may have no maps, floating-point numbers or well-known types. The caller limits how
// deeply the text nests. An error quotes none of the text, which may hold a password.
absl::Status ParseJsonRequest(std::string_view text, google::protobuf::Message& message);

}  // namespace quorate::rpc
