#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "member/backup/etcd_snapshot/input.h"

namespace quorate::etcd_snapshot {

// Takes one record, whose bytes are valid during the call only. An error ends the stream.
using RecordSink = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;

// The DataLoss error for a snapshot whose content is wrong. `fault` says what is wrong.
absl::Status Damaged(std::string_view fault);

// Reads a bbolt database whose buckets are not nested. It holds one node for each level of the tree
// and one bit for each page. Any input is safe to read: malformed input is DataLoss.
class BoltReader {
 public:
  // What the root bucket holds for each bucket, by name.
  using Buckets = std::map<std::string, std::string, std::less<>>;

  // Reads the meta pages and the list of buckets. `input` must outlive the reader.
  static absl::StatusOr<BoltReader> Open(const Input& input);

  // The size of the database. The input may be longer.
  uint64_t size() const { return pages_ * page_bytes_; }
  const Buckets& buckets() const { return buckets_; }

  // Gives `sink` the bucket's records from the key `from` on. They strictly ascend. A missing
  // bucket is empty.
  absl::Status Scan(std::string_view bucket, RecordSink sink, std::string_view from = {}) const;

 private:
  class Walk;

  BoltReader(const Input& input, uint64_t page_bytes, uint64_t pages)
      : input_(&input), page_bytes_(page_bytes), pages_(pages) {}

  const Input* input_;
  uint64_t page_bytes_;
  uint64_t pages_;
  Buckets buckets_;
};

}  // namespace quorate::etcd_snapshot
