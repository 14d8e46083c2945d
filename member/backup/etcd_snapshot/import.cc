#include "member/backup/etcd_snapshot/import.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <map>

#include "member/backup/etcd_snapshot/etcd_layout.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/api/rbac.pb.h"
#include "member/common/api/storage.pb.h"
#include "member/store/history.h"
#include "member/store/tables.h"

namespace quorate::etcd_snapshot {
namespace {

using store::RecordKey;
using store::Table;
using Records = std::map<std::string, std::string>;

bool Parses(std::string_view bytes, google::protobuf::MessageLite& message) {
  return store::Parse(bytes, message).ok();
}

absl::Status AddLease(std::string_view id, std::string_view bytes, Records& records) {
  api::LeaseRecord lease;
  if (!Parses(bytes, lease) || etcd::EncodeNumber(lease.id()) != id || lease.id() == 0 ||
      lease.ttl() < 0) {
    return Damaged("a lease is malformed");
  }
  // The lease was granted before the new log began.
  lease.clear_index();
  records[RecordKey(Table::kLeases, std::to_string(lease.id()))] = lease.SerializeAsString();
  return absl::OkStatus();
}

absl::Status AddAlarm(std::string_view bytes, std::string_view /*empty*/, Records& records) {
  etcdserverpb::AlarmMember alarm;
  if (!Parses(bytes, alarm)) return Damaged("an alarm is malformed");
  // The store looks up an alarm by its encoding, so it could not disarm one with unknown fields.
  alarm.DiscardUnknownFields();
  if (alarm.alarm() != etcdserverpb::NONE) {
    records[RecordKey(Table::kAlarms, alarm.SerializeAsString())] = "";
  }
  return absl::OkStatus();
}

absl::Status AddRole(std::string_view name, std::string_view bytes, Records& records) {
  authpb::Role role;
  if (!Parses(bytes, role) || role.name() != name) {
    return Damaged(fmt::format("the role \"{}\" is malformed", absl::CHexEscape(AbslView(name))));
  }
  records[RecordKey(Table::kRoles, name)] = bytes;
  return absl::OkStatus();
}

absl::Status AddUser(std::string_view name, std::string_view bytes, Records& records) {
  authpb::User user;
  if (!Parses(bytes, user) || user.name() != name) {
    return Damaged(fmt::format("the user \"{}\" is malformed", absl::CHexEscape(AbslView(name))));
  }
  records[RecordKey(Table::kUsers, name)] = bytes;
  return absl::OkStatus();
}

absl::Status AddAuthSettings(const BoltReader& database, Records& records) {
  api::AuthSettings settings;
  settings.set_revision(1);
  QUORATE_RETURN_IF_ERROR(
      database.Scan(etcd::kAuth, [&](std::string_view key, std::string_view value) {
        if (key == etcd::kAuthEnabled) {
          // Guessing could turn authentication off.
          if (value.size() != 1 || (value[0] != 0 && value[0] != 1)) {
            return Damaged("the auth switch is malformed");
          }
          settings.set_enabled(value[0] == 1);
        } else if (key == etcd::kAuthRevision) {
          if (value.size() != etcd::kNumberBytes) return Damaged("the auth revision is malformed");
          settings.set_revision(std::max<uint64_t>(etcd::DecodeNumber(value), 1));
        }
        return absl::OkStatus();
      }));
  records[RecordKey(Table::kAuthSettings)] = settings.SerializeAsString();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Records> ReadAllButHistory(const SnapshotFile& file) {
  const BoltReader& database = file.database();
  using Add = absl::Status (*)(std::string_view, std::string_view, Records&);
  constexpr std::pair<const char*, Add> kBuckets[] = {{etcd::kLeases, AddLease},
                                                      {etcd::kAlarms, AddAlarm},
                                                      {etcd::kRoles, AddRole},
                                                      {etcd::kUsers, AddUser}};
  Records records;
  for (const auto& [bucket, add] : kBuckets) {
    QUORATE_RETURN_IF_ERROR(database.Scan(
        bucket,
        [&](std::string_view key, std::string_view value) { return add(key, value, records); }));
  }
  QUORATE_RETURN_IF_ERROR(AddAuthSettings(database, records));
  return records;
}

absl::StatusOr<Revisions> Import(const SnapshotFile& file, RecordSink sink) {
  QUORATE_ASSIGN_OR_RETURN(const Records rest, ReadAllButHistory(file));
  // No field holds the revision, and a compaction may have dropped its last record.
  Revisions revisions{std::max<store::Revision>(file.compacted(), 1), file.compacted()};
  QUORATE_RETURN_IF_ERROR(file.ScanHistory(
      [&](store::KeyChange change, const mvccpb::KeyValue&, std::string_view bytes) {
        revisions.current = std::max(revisions.current, change.revision);
        if (bytes.empty()) revisions.bump = change.revision;
        return bytes.empty() ? absl::OkStatus() : sink(store::HistoryKey(change), bytes);
      }));
  for (const auto& [key, value] : rest) QUORATE_RETURN_IF_ERROR(sink(key, value));
  return revisions;
}

absl::StatusOr<Revisions> Import(const SnapshotFile& file, engine::Engine& engine) {
  QUORATE_ASSIGN_OR_RETURN(const auto content, engine.Replace());
  QUORATE_ASSIGN_OR_RETURN(Revisions revisions,
                           Import(file, [&](std::string_view key, std::string_view value) {
                             return content->Add(key, value);
                           }));
  QUORATE_RETURN_IF_ERROR(content->Install());
  return revisions;
}

}  // namespace quorate::etcd_snapshot
