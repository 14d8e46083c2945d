#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

#include "member/backup/etcd_snapshot/bolt_reader.h"
#include "member/common/api/mvcc.pb.h"
#include "member/store/key_index.h"

namespace quorate::etcd_snapshot {

// What to do about the SHA-256 that ends a snapshot. A database that was copied out of etcd's data
// directory has none.
enum class DigestCheck { kRequired, kIfPresent, kSkipped };

// A snapshot in etcd's format: a bbolt database, and then its SHA-256. Any input is safe to read.
// Errors say what is wrong and what to do, and leave it to the caller to name the file.
class SnapshotFile {
 public:
  // The record is given both parsed and encoded. It is empty if it only marks a revision.
  using ChangeSink =
      absl::FunctionRef<absl::Status(store::KeyChange, const mvccpb::KeyValue&, std::string_view)>;

  // Reads the whole input once, for the digest. `input` must outlive the result.
  static absl::StatusOr<SnapshotFile> Open(const Input& input, DigestCheck check);

  const BoltReader& database() const { return database_; }
  // The SHA-256 computed from the database, which may differ from the one that ends the file.
  const std::string& digest() const { return digest_; }
  // Such as "3.6.0". Empty if etcd 3.5 or an older one wrote the file.
  const std::string& storage_version() const { return storage_version_; }
  // It is -1 if the history was never compacted.
  store::Revision compacted() const { return compacted_; }

  // Gives `sink` the history in order, after checking that each record makes sense.
  absl::Status ScanHistory(ChangeSink sink, store::KeyChange from = {}) const;

 private:
  explicit SnapshotFile(BoltReader database) : database_(std::move(database)) {}

  absl::Status ReadDigest(const Input& input, DigestCheck check);
  absl::Status ReadMeta(std::string_view key, std::string_view value);

  BoltReader database_;
  std::string digest_;
  std::string storage_version_;
  store::Revision compacted_ = -1;
};

// Far above any real revision, and far enough below INT64_MAX that revisions can keep growing.
inline constexpr store::Revision kMaxRevision = store::Revision{1} << 62;

}  // namespace quorate::etcd_snapshot
