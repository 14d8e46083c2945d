// The interface to object storage. Every call blocks, and is thread-safe.
//
// Errors name the object, the cause and the remedy. NotFound means that the bucket responded and
// has no such object. Unavailable and DeadlineExceeded are outages that continued after a few
// retries. Cancelled follows a stop request. Any other code needs a human, for example to fix the
// credentials or create the bucket.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::bucket {

// Takes bytes in pieces of any size. Returning an error ends the transfer with the same error.
using Sink = absl::FunctionRef<absl::Status(std::string_view)>;

// A streaming upload of any size, in bounded memory. The object is not visible before Finish.
// Destroying the Upload before Finish aborts it.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual absl::Status Write(std::string_view bytes) = 0;
  virtual absl::Status Finish() = 0;
};

struct ListedObject {
  std::string key;
  uint64_t size = 0;
  // By the bucket's clock, in milliseconds since 1970, and perhaps rounded down to a second.
  uint64_t stored_ms = 0;
};

// Returns false to end the listing.
using Visitor = absl::FunctionRef<bool(const ListedObject&)>;

// Keys are relative to the location's prefix.
class Bucket {
 public:
  virtual ~Bucket() = default;

  // Such as s3://BUCKET/PREFIX/KEY.
  virtual std::string Describe(std::string_view key) const = 0;

  virtual std::unique_ptr<Upload> Put(const std::string& key) = 0;
  // Gives `sink` each byte once and in order, even if the transfer has to be resumed.
  virtual absl::Status Get(const std::string& key, Sink sink) = 0;
  // Visits the keys that begin with `start` and sort after `after`, in order and in bounded memory.
  // The visitor may call the bucket.
  virtual absl::Status List(const std::string& start, const std::string& after, Visitor visit) = 0;

  // The names, without a slash, of the folders directly under the prefix.
  virtual absl::StatusOr<std::vector<std::string>> Folders() = 0;
  // Keys that do not exist are not an error.
  virtual absl::Status Delete(const std::vector<std::string>& keys) = 0;
};

}  // namespace quorate::bucket
