// Reads the snapshots and changes of an archive. Every call blocks, and errors name the object.
#pragma once

#include <absl/functional/function_ref.h>
#include <google/protobuf/message_lite.h>

#include <string>
#include <string_view>

#include "member/backup/archive/layout.h"
#include "member/common/api/archive.pb.h"

namespace quorate::archive {

// The DataLoss for an object that is wrong in the way that `fault` says.
absl::Status Altered(const bucket::Bucket& bucket, std::string_view key, std::string_view fault);
absl::Status MissingObject(const bucket::Bucket& bucket, std::string_view key);
// Refuses what a newer version wrote.
absl::Status CheckFormat(const bucket::Bucket& bucket, std::string_view key, uint32_t format);

// Checks that the object is the one that `item` names, and gives `sink` the frames that follow its
// header. The header is set before the first of them.
absl::Status ReadFrames(const Archive& archive, const Item& item, api::ArchiveHeader& header,
                        bucket::Sink sink);

absl::Status ParseFrame(const Archive& archive, const Item& item, std::string_view frame,
                        google::protobuf::MessageLite& message);

// Reads only the object's start, which shows a wrong secret.
absl::Status CheckStart(const Archive& archive, const Item& item);

// Whether that works. It fails only if it cannot tell.
absl::StatusOr<bool> Opens(const Archive& archive, const Item& item);

}  // namespace quorate::archive
