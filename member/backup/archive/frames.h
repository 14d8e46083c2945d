// Reads the snapshots and changes of an archive. Every call blocks, and errors name the object.
#pragma once

#include <absl/functional/function_ref.h>
#include <google/protobuf/message_lite.h>

#include <string>
#include <string_view>

#include "member/backup/archive/layout.h"
#include "member/common/api/archive.pb.h"

namespace quorate::archive {

// The DataLoss error for an object whose content is wrong. `fault` says what is wrong.
absl::Status AlteredError(const bucket::Bucket& bucket, std::string_view key,
                          std::string_view fault);
absl::Status MissingObject(const bucket::Bucket& bucket, std::string_view key);
// Fails if a newer version of Quorate wrote the object.
absl::Status CheckFormat(const bucket::Bucket& bucket, std::string_view key, uint32_t format);

// Checks that the stored object matches its key, and passes the frames after its header to `sink`.
// `header` is set before the first call of `sink`.
absl::Status ReadFrames(const Archive& archive, const ObjectInfo& object,
                        api::ArchiveHeader& header, bucket::Sink sink);

absl::Status ParseFrame(const Archive& archive, const ObjectInfo& object, std::string_view frame,
                        google::protobuf::MessageLite& message);

// Reads only the start of the object, which is enough to detect a wrong encryption key.
absl::Status CheckStart(const Archive& archive, const ObjectInfo& object);

// Whether CheckStart succeeds. Fails only if that cannot be determined, as in an outage.
absl::StatusOr<bool> CanDecrypt(const Archive& archive, const ObjectInfo& object);

}  // namespace quorate::archive
