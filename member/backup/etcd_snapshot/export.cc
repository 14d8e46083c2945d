#include "member/backup/etcd_snapshot/export.h"

#include <absl/strings/escaping.h>

#include <functional>

#include "member/backup/etcd_snapshot/bolt_format.h"
#include "member/backup/etcd_snapshot/etcd_layout.h"
#include "member/common/api/storage.pb.h"
#include "member/store/hash.h"
#include "member/store/history.h"
#include "member/store/records.h"
#include "member/store/tables.h"

namespace quorate::etcd_snapshot {
namespace {

using store::KeyChange;
using store::Table;

absl::Status CheckName(std::string_view name) {
  if (name.size() <= bolt::kMaxKeyBytes) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("a user or role has a name of {} bytes, and etcd's format holds at most {}; "
                  "delete the one that begins with \"{}\"",
                  name.size(), bolt::kMaxKeyBytes, absl::CHexEscape(AbslView(name.substr(0, 32)))));
}

}  // namespace

absl::Status Export::Step(std::string& output) {
  if (!writer_) {
    QUORATE_RETURN_IF_ERROR(ReadAllButHistory());
    StartPass(nullptr);
  }
  QUORATE_ASSIGN_OR_RETURN(const bool last, WriteSomeHistory());
  const bool measuring = size_ == 0;
  if (last) {
    FinishPass();
    std::string meta_pages = writer_->Finish();
    QUORATE_CHECK(measuring || writer_->size() == size_, "the view changed: size={} measured={}",
                  writer_->size(), size_);
    if (measuring) {
      size_ = writer_->size();
      pages_ = std::move(meta_pages);
      StartPass(&pages_);
    }
  }
  running_.Add(pages_);
  output.append(pages_);
  pages_.clear();
  if (last && !measuring) digest_ = running_.Finish();
  return absl::OkStatus();
}

absl::Status Export::ReadAllButHistory() {
  for (const char* name : {etcd::kAlarms, etcd::kAuth, etcd::kRoles, etcd::kUsers, etcd::kLeases}) {
    buckets_.try_emplace(name);
  }
  for (const char* name : etcd::kClusterBuckets) buckets_.try_emplace(name);
  buckets_[etcd::kMeta][etcd::kStorageVersion] = kStorageVersion;
  return store::ScanRecords(*view_, store::RecordKey(Table::kLeases),
                            std::bind_front(&Export::AddRecord, this));
}

absl::Status Export::AddRecord(std::string_view key, std::string_view bytes) {
  const std::string name(key.substr(1));
  switch (const Table table{key.front()}; table) {
    case Table::kLeases: {
      api::LeaseRecord lease;
      QUORATE_RETURN_IF_ERROR(store::Parse(bytes, lease));
      lease.clear_index();
      buckets_[etcd::kLeases][etcd::EncodeNumber(lease.id())] = lease.SerializeAsString();
      break;
    }
    case Table::kAlarms:
      buckets_[etcd::kAlarms][name] = "";
      break;
    case Table::kProgress: {
      api::Progress progress;
      QUORATE_RETURN_IF_ERROR(store::Parse(bytes, progress));
      revision_ = progress.revision();
      Bucket& meta = buckets_[etcd::kMeta];
      meta[etcd::kAppliedIndex] = etcd::EncodeNumber(progress.applied().index());
      meta[etcd::kAppliedTerm] = etcd::EncodeNumber(progress.applied().term());
      if (progress.compact_revision() < 0) break;
      meta[etcd::kFinishedCompaction] = meta[etcd::kScheduledCompaction] =
          store::EtcdRevisionKey({progress.compact_revision()});
      break;
    }
    case Table::kAuthSettings: {
      api::AuthSettings settings;
      QUORATE_RETURN_IF_ERROR(store::Parse(bytes, settings));
      buckets_[etcd::kAuth][etcd::kAuthEnabled] = std::string(1, settings.enabled() ? 1 : 0);
      buckets_[etcd::kAuth][etcd::kAuthRevision] = etcd::EncodeNumber(settings.revision());
      break;
    }
    case Table::kRoles:
    case Table::kUsers:
      QUORATE_RETURN_IF_ERROR(CheckName(name));
      buckets_[table == Table::kRoles ? etcd::kRoles : etcd::kUsers][name] = bytes;
      break;
    case Table::kHistory:
    case Table::kIndexImages:
    case Table::kMembers:
    case Table::kTokens:
    case Table::kBacklog:
    case Table::kArchiveMark:
    case Table::kQuotas:
    case Table::kTenantQuotas:
    case Table::kFollowing:
      break;
  }
  return absl::OkStatus();
}

void Export::StartPass(std::string* pages) {
  writer_.emplace(pages);
  next_ = {};
  written_ = 1;
  WriteBuckets(/*before_history=*/true);
}

// Returns whether it reached the end.
absl::StatusOr<bool> Export::WriteSomeHistory() {
  size_t read = 0;
  bool last = true;
  const auto write = [&](KeyChange change, const mvccpb::KeyValue&, std::string_view bytes) {
    if (read >= kStepBytes) {
      next_ = change;
      last = false;
      return false;
    }
    writer_->Add(store::EtcdRevisionKey(change), bytes);
    written_ = change.revision;
    read += bytes.size();
    return true;
  };
  QUORATE_RETURN_IF_ERROR(store::ScanChanges(*view_, next_, write));
  return last;
}

void Export::FinishPass() {
  // etcd's tools take the revision from the last record, and a bumped revision has no record.
  if (written_ < revision_) writer_->Add(store::EtcdRevisionKey({revision_}), "");
  writer_->EndBucket(etcd::kHistory);
  WriteBuckets(/*before_history=*/false);
}

void Export::WriteBuckets(bool before_history) {
  for (const auto& [name, records] : buckets_) {
    if ((name < etcd::kHistory) != before_history) continue;
    for (const auto& [key, value] : records) writer_->Add(key, value);
    writer_->EndBucket(name);
  }
}

}  // namespace quorate::etcd_snapshot
