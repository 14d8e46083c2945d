// The keys and values of every workload. A value follows from its key, so any reader can check it.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::bench {

// Keys sort as their numbers do.
std::string KeyOf(uint64_t number);

// The value is incompressible.
std::string ValueOf(uint64_t number, size_t size);

absl::Status Parse(std::string_view bytes, google::protobuf::MessageLite& reply);

}  // namespace quorate::bench
