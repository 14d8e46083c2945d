// An object as a series of frames: compressed, checksummed, and encrypted if there is a key.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "member/backup/bucket/bucket.h"
#include "member/common/base/disk.h"

namespace quorate::bucket {

inline constexpr size_t kMaxFrameBytes = 64 << 20;

// A key as it was meant: without a byte order mark, or the line end that an editor or `echo`
// leaves. Fails with InvalidArgument if it has fewer than 32 characters.
absl::StatusOr<std::string> CleanKey(std::string_view text);

// The clean key in a file. Empty if `path` is.
absl::StatusOr<std::string> ReadKey(Disk& disk, const std::string& path);

// Of an object as it is stored.
struct Stored {
  uint64_t size = 0;
  std::string sha256;  // In hex.
};

class Sealer {
 public:
  // `secret` is from CleanKey, or empty for no encryption.
  Sealer(Bucket& bucket, const std::string& key, std::string_view secret);
  ~Sealer();

  absl::Status Add(std::string_view frame);
  absl::StatusOr<Stored> Finish();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Gives `sink` the object's frames in order, each after it has been checked. Errors name the
// object. One that is truncated, altered or has more after its end is DataLoss. A wrong or missing
// secret is FailedPrecondition, and so is a secret for an object that has no encryption, since
// anyone who can write to the bucket could have made that.
absl::Status Unseal(Bucket& bucket, const std::string& key, std::string_view secret, Sink sink);

}  // namespace quorate::bucket
