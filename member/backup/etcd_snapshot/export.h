#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "member/backup/etcd_snapshot/bolt_writer.h"
#include "member/common/base/running_digest.h"
#include "member/engine/engine.h"
#include "member/store/key_index.h"

namespace quorate::etcd_snapshot {

// Turns one view of a store into a snapshot in etcd's format, in short steps. The file is
// everything that Step appends, followed by the digest. Tokens and members are left out.
//
// The history is streamed, and is read twice because the file begins with its size. Leases, alarms,
// users and roles are sorted in memory. Any thread may use an Export, but only one at a time.
class Export {
 public:
  static constexpr size_t kStepBytes = 256 << 10;
  // etcd 3.7 has the same schema. etcd 3.6 would refuse to start from a file that said 3.7.
  static constexpr char kStorageVersion[] = "3.6.0";

  explicit Export(std::shared_ptr<const engine::Reader> view) : view_(std::move(view)) {}
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

  // Reads about kStepBytes of history, and appends the next bytes of the database to `output`.
  // Appends nothing during the first pass. Call it until done() is true, or until it fails.
  absl::Status Step(std::string& output);

  bool done() const { return !digest_.empty(); }
  // The size of the database. It is known once Step has appended anything.
  uint64_t size() const { return size_; }
  // The SHA-256 of the database, once done.
  const std::string& digest() const { return digest_; }

 private:
  using Bucket = std::map<std::string, std::string>;

  absl::Status ReadAllButHistory();
  absl::Status AddRecord(std::string_view key, std::string_view bytes);
  void StartPass(std::string* pages);
  absl::StatusOr<bool> WriteSomeHistory();
  void FinishPass();
  void WriteBuckets(bool before_history);

  const std::shared_ptr<const engine::Reader> view_;
  std::map<std::string, Bucket> buckets_;
  store::Revision revision_ = 1;

  std::optional<BoltWriter> writer_;
  // Where this pass continues, and the last revision that it wrote.
  store::KeyChange next_;
  store::Revision written_ = 1;

  uint64_t size_ = 0;
  std::string pages_;
  RunningDigest running_;
  std::string digest_;
};

}  // namespace quorate::etcd_snapshot
