#include "member/backup/etcd_snapshot/snapshot_file.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "member/backup/etcd_snapshot/etcd_layout.h"
#include "member/common/base/running_digest.h"
#include "member/store/hash.h"

namespace quorate::etcd_snapshot {
namespace {

using store::KeyChange;

// A database's size is a multiple of this, which is how etcd tells whether a digest follows.
constexpr uint64_t kSectorBytes = 512;
constexpr uint64_t kReadBytes = 1 << 20;
constexpr std::pair kNewestFormat(3, 7);

absl::StatusOr<KeyChange> DecodeRevisionKey(std::string_view key) {
  constexpr size_t kPutBytes = 2 * etcd::kNumberBytes + 1;
  if (key.size() >= kPutBytes) {
    KeyChange change;
    change.revision = static_cast<store::Revision>(etcd::DecodeNumber(key));
    change.sub = static_cast<uint32_t>(etcd::DecodeNumber(key.substr(etcd::kNumberBytes + 1)));
    change.deleted = key.size() > kPutBytes;
    const bool in_range = change.revision >= 0 && change.revision <= kMaxRevision;
    if (in_range && store::EtcdRevisionKey(change) == key) return change;
  }
  return Damaged("a revision is malformed");
}

bool IsValidRecord(const mvccpb::KeyValue& record, KeyChange change) {
  if (record.key().empty() || change.revision == 0) return false;
  if (change.deleted) return record.version() == 0 && record.lease() == 0;
  return record.mod_revision() == change.revision && record.version() > 0 &&
         record.version() <= kMaxRevision && record.create_revision() > 0 &&
         record.create_revision() <= change.revision;
}

absl::Status CheckFormat(std::string_view version) {
  const std::vector<absl::string_view> parts = absl::StrSplit(AbslView(version), '.');
  std::pair format(0, 0);
  if (version.find_first_not_of("0123456789.") != std::string_view::npos || parts.size() != 3 ||
      !absl::SimpleAtoi(parts[0], &format.first) || !absl::SimpleAtoi(parts[1], &format.second)) {
    return Damaged("its storage version is malformed");
  }
  if (format <= kNewestFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("the snapshot has the format of etcd {0}, and this version reads up to {1}.{2}; "
                  "downgrade etcd to {1}.{2} and save again, or run a newer Quorate",
                  version, kNewestFormat.first, kNewestFormat.second));
}

}  // namespace

absl::StatusOr<SnapshotFile> SnapshotFile::Open(const Input& input, DigestCheck check) {
  QUORATE_ASSIGN_OR_RETURN(BoltReader database, BoltReader::Open(input));
  SnapshotFile file(std::move(database));
  QUORATE_RETURN_IF_ERROR(file.ReadDigest(input, check));
  if (!file.database_.buckets().contains(etcd::kHistory)) {
    return absl::DataLossError(
        "this is a bbolt database, but not etcd's; give the file that `etcdctl snapshot save` "
        "wrote");
  }
  QUORATE_RETURN_IF_ERROR(file.database_.Scan(
      etcd::kMeta,
      [&](std::string_view key, std::string_view value) { return file.ReadMeta(key, value); }));
  return file;
}

absl::Status SnapshotFile::ReadDigest(const Input& input, DigestCheck check) {
  const uint64_t tail = input.size() % kSectorBytes;
  const bool skip = check == DigestCheck::kSkipped || (check == DigestCheck::kIfPresent && !tail);
  if (tail != RunningDigest::kBytes && !skip) {
    return absl::DataLossError(
        tail == 0 ? "the snapshot has no SHA-256 at its end, so it may be truncated; copy it again "
                    "or, if it is member/snap/db of an etcd data directory, add --skip-hash-check"
                  : "the snapshot is truncated or has bytes added: it does not end in a SHA-256; "
                    "copy it again, or save a new one");
  }
  const uint64_t end = input.size() - tail;
  RunningDigest digest;
  std::string bytes;
  for (uint64_t offset = 0; offset < end; offset += kReadBytes) {
    QUORATE_RETURN_IF_ERROR(input.Read(offset, std::min(kReadBytes, end - offset), bytes));
    digest.Add(bytes);
  }
  digest_ = digest.Finish();
  if (skip) return absl::OkStatus();
  QUORATE_RETURN_IF_ERROR(input.Read(end, tail, bytes));
  return bytes == digest_ ? absl::OkStatus() : Damaged("it does not match its SHA-256");
}

absl::Status SnapshotFile::ReadMeta(std::string_view key, std::string_view value) {
  if (key == etcd::kStorageVersion) {
    storage_version_ = value;
    return CheckFormat(value);
  }
  // A compaction counts from when it is scheduled.
  if (key == etcd::kFinishedCompaction || key == etcd::kScheduledCompaction) {
    QUORATE_ASSIGN_OR_RETURN(const KeyChange point, DecodeRevisionKey(value));
    compacted_ = std::max(compacted_, point.revision);
  }
  return absl::OkStatus();
}

absl::Status SnapshotFile::ScanHistory(ChangeSink sink, KeyChange from) const {
  mvccpb::KeyValue record;
  std::pair<store::Revision, uint32_t> last(-1, 0);
  return database_.Scan(
      etcd::kHistory,
      [&](std::string_view key, std::string_view bytes) -> absl::Status {
        QUORATE_ASSIGN_OR_RETURN(const KeyChange change, DecodeRevisionKey(key));
        const std::pair position(change.revision, change.sub);
        const bool is_mark = bytes.empty() && !change.deleted;
        if (std::exchange(last, position) == position ||
            !record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
            !(is_mark || IsValidRecord(record, change))) {
          return Damaged(fmt::format("a record of revision {} is malformed", change.revision));
        }
        return sink(change, record, bytes);
      },
      from.revision > 0 ? store::EtcdRevisionKey({from.revision, from.sub}) : "");
}

}  // namespace quorate::etcd_snapshot
