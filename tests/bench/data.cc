#include "tests/bench/data.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace quorate::bench {

std::string KeyOf(uint64_t number) { return fmt::format("{:08}", number); }

std::string ValueOf(uint64_t number, size_t size) {
  std::string value(size, '\0');
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = XXH3_64bits_withSeed(&number, sizeof number, at);
    std::memcpy(&value[at], &word, std::min(sizeof word, size - at));
  }
  return value;
}

absl::Status Parse(std::string_view bytes, google::protobuf::MessageLite& reply) {
  if (reply.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return absl::DataLossError("a reply is not a " + reply.GetTypeName());
}

}  // namespace quorate::bench
