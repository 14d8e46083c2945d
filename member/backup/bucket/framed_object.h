// An object as a series of frames: compressed, checksummed, and encrypted if there is a key.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "member/backup/bucket/bucket.h"
#include "member/common/base/disk.h"

namespace quorate::bucket {

inline constexpr size_t kMaxFrameBytes = 64 << 20;

// Normalizes an encryption key: removes a byte order mark, and the line ending that an editor or
// `echo` adds. Fails with InvalidArgument if the key has fewer than 32 characters.
absl::StatusOr<std::string> CleanKey(std::string_view text);

// Reads a key from a file, and applies CleanKey. Empty if `path` is empty.
absl::StatusOr<std::string> ReadKey(Disk& disk, const std::string& path);

// Describes an object's bytes as they are stored, after compression and encryption.
struct StoredObject {
  uint64_t size = 0;
  std::string sha256;  // In hex.
};

class FrameWriter {
 public:
  // `secret` is from CleanKey, or empty for no encryption.
  FrameWriter(Bucket& bucket, const std::string& key, std::string_view secret);
  ~FrameWriter();

  absl::Status Add(std::string_view frame);
  absl::StatusOr<StoredObject> Finish();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Passes the object's frames to `sink` in order, each after it has been checked. Errors name the
// object. A truncated or altered object, or one with trailing data, is DataLoss. A wrong or missing
// secret is FailedPrecondition. So is a secret for an unencrypted object, because anyone who can
// write to the bucket could have created that object.
absl::Status ReadFramedObject(Bucket& bucket, const std::string& key, std::string_view secret,
                              Sink sink);

}  // namespace quorate::bucket
