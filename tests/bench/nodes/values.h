// Values like the protobuf of Kubernetes' objects: metadata, managedFields, a spec and a status,
// with random names, UIDs, digests and times. zstd shrinks a pod or a node to about a quarter.
// Each value ends in a checksum that covers its key and version, so any reader can check it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace quorate::bench {

enum class Kind { kLease, kNode, kPod, kSmall };

// Replaces `value`. Its size follows from the kind and the key, and all else from the version too.
void MakeObject(Kind kind, std::string_view key, int64_t version, std::string& value);

bool IsObject(std::string_view key, int64_t version, std::string_view value);

}  // namespace quorate::bench
