#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "member/common/base/pieces.h"
#include "member/store/history.h"

namespace quorate::store {

using RecordReader = absl::FunctionRef<absl::Status(const IndexedRecord&, std::string& bytes)>;

// Builds the field `kvs` of a RangeResponse in protobuf's wire format, with no message for each
// key. A stored record is an encoded KeyValue, and so is copied as it is.
//
// Without values, keys are encoded from the index. The index has the version and the lease of only
// the current put, so the record of an earlier put is read.
class EncodedKvs {
 public:
  // A piece is larger than `piece_bytes` only for the sake of a large record.
  EncodedKvs(bool with_values, size_t piece_bytes)
      : with_values_(with_values), piece_bytes_(piece_bytes) {}

  // `put` is one of the changes of `entry`. It reads nothing.
  void Add(const KeyEntry& entry, const KeyChange& put);

  // How many records Finish will read.
  size_t unread() const { return unread_.size(); }
  // At most how much memory this object and its result take.
  uint64_t bytes() const { return bytes_; }

  // On any thread. It reads the records in the order in which they are stored, so that those which
  // share a compressed block follow each other.
  absl::StatusOr<Pieces> Finish(RecordReader read) &&;

 private:
  struct Unread {
    IndexedRecord record;
    // Where its element belongs.
    size_t piece = 0;
    size_t offset = 0;
  };

  void StartPieceUnlessRoomFor(size_t bytes);
  absl::Status ReadEach(RecordReader read,
                        absl::FunctionRef<absl::Status(size_t, std::string_view)> take) const;
  absl::Status CopyRecords(RecordReader read);
  absl::Status InsertEarlierPuts(RecordReader read);

  bool with_values_;
  size_t piece_bytes_;
  // With values, these are empty until Finish.
  Pieces pieces_;
  // The size of the last piece's elements.
  size_t filled_ = 0;
  absl::InlinedVector<Unread, 1> unread_;
  uint64_t bytes_ = 0;
};

}  // namespace quorate::store
