// Named objects somewhere else. Every call blocks, and any thread may make it.
//
// Errors name the object, the cause and the remedy. NotFound means that the bucket answered and has
// no such object. Unavailable and DeadlineExceeded are outages that outlasted a few retries.
// Cancelled follows a stop. Any other code needs a person: wrong credentials, no such bucket.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::bucket {

// Takes bytes in pieces of any size. Its error ends the transfer, and is returned as it is.
using Sink = absl::FunctionRef<absl::Status(std::string_view)>;

// An object of any size on its way, in bounded memory. Nobody sees it before Finish, and destroying
// it earlier abandons it.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual absl::Status Write(std::string_view bytes) = 0;
  virtual absl::Status Finish() = 0;
};

struct Listed {
  std::string key;
  uint64_t size = 0;
  // By the bucket's clock, in milliseconds since 1970, and perhaps rounded down to a second.
  uint64_t stored_ms = 0;
};

// Returns false to end the listing.
using Visitor = absl::FunctionRef<bool(const Listed&)>;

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
  // Keys that are gone already are no error.
  virtual absl::Status Delete(const std::vector<std::string>& keys) = 0;
};

}  // namespace quorate::bucket
