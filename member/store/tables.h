// How the state is laid out in the engine. A record's key starts with its table's letter.
#pragma once

#include <google/protobuf/message_lite.h>

#include <string>
#include <string_view>

#include "member/engine/engine.h"

namespace quorate::store {

// History sorts first. A new table file then overlaps only the newest old one, so the engine
// seldom rewrites history.
enum class Table : char {
  kHistory = 'h',       // revision, sub-revision -> an author (author.h), mvccpb::KeyValue
  kTenantQuotas = 'k',  // 'p' and a prefix, or 'u' and a user -> admin::v1::Quota. Since format 2.
  kLeases = 'l',        // id in decimal -> api::LeaseRecord
  kMembers = 'm',       // api::Configuration
  kAlarms = 'n',        // an encoded etcdserverpb::AlarmMember -> nothing
  kBacklog = 'o',       // last index, first time, size -> api::Effects without history
  kProgress = 'p',      // api::Progress
  kArchiveMark = 'q',   // api::ArchiveMark
  kRoles = 'r',         // name -> authpb::Role
  kAuthSettings = 's',  // api::AuthSettings
  kTokens = 't',        // hash -> api::TokenRecord
  kUsers = 'u',         // name -> authpb::User
  kQuotas = 'v',        // member id in decimal -> api::SetQuota. Since format 2.
  kFollowing = 'w',     // admin::v1::FollowState. Since format 2.
  kIndexImages = 'x',   // revision, page -> api::IndexPage. Since format 2, and written in bulk.
};

static_assert(engine::kFirstBulkKey.front() == static_cast<char>(Table::kIndexImages));

// Whether the record is derived from the others, and fits this engine alone. These sort last.
inline bool IsDerived(std::string_view key) { return key >= engine::kFirstBulkKey; }

// Whether the record is clients' data, which backups and restores must keep.
inline bool IsArchived(std::string_view key) {
  const Table table{key.front()};
  return table == Table::kHistory || table == Table::kTenantQuotas || table == Table::kLeases ||
         table == Table::kRoles || table == Table::kAuthSettings || table == Table::kUsers;
}

inline std::string RecordKey(Table table, std::string_view name = {}) {
  return std::string(1, static_cast<char>(table)).append(name);
}

inline void Save(engine::Batch& batch, Table table, std::string_view name,
                 const google::protobuf::MessageLite& record) {
  batch.push_back({RecordKey(table, name), record.SerializeAsString()});
}

inline void Erase(engine::Batch& batch, Table table, std::string_view name) {
  batch.push_back({RecordKey(table, name), std::nullopt});
}

inline absl::Status Parse(std::string_view bytes, google::protobuf::MessageLite& record) {
  if (record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return absl::DataLossError("the state holds a malformed " + record.GetTypeName());
}

}  // namespace quorate::store
