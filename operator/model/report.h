// What a member says about itself when it is inspected.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "member/common/base/ids.h"
#include "operator/model/archive.h"
#include "operator/model/follow.h"

namespace quorate::admin::v1 {
class InspectResponse;
}  // namespace quorate::admin::v1

namespace quorate::model {

// One member's entry in a configuration.
struct ConfigMember {
  MemberId id{};
  std::string name;
  bool voter = false;
  Incarnation incarnation{};

  bool operator==(const ConfigMember&) const = default;
};

struct Configuration {
  LogIndex index{};
  std::vector<ConfigMember> entries;  // In order of id.
  std::set<MemberId> removed;
  std::map<std::string, LogIndex> receipts;  // Recent changes, by request id.
};

// A member as its leader sees it.
struct Progress {
  bool active = false;
  bool caught_up = false;
  std::chrono::milliseconds silent_for{};
};

enum class MemberState { kBlank, kStarting, kServing, kRemoved, kDamaged, kFenced, kDiverged };

struct Report {
  MemberState state = MemberState::kBlank;
  std::string reason;  // Why it is removed, damaged, fenced or diverged.
  std::string version;
  ClusterId cluster_id{};
  MemberId id{};
  Incarnation incarnation{};
  Term term{};
  MemberId leader{};
  bool auth = false;
  Configuration configuration;         // The configuration that it has applied.
  LogIndex latest_config_index{};      // The newest in its log, committed or not.
  std::map<MemberId, Progress> peers;  // On a leader only.

  LogIndex last_index{};
  Term last_term{};
  LogIndex applied_index{};
  int64_t revision = 0;
  std::string read_only;  // Why the cluster refuses writes. Empty if it takes them.
  // The member runs version 0.1, which cannot be made read-only and reports no ancestry.
  bool first_format = false;

  bool leases_held = false;  // Imported leases wait for StartLeases.
  BackupReport backup;
  FollowReport follow;
  std::optional<SeedRestoreProgress> seed_restore;
  std::optional<Origin> origin;

  // The members for which the cluster has raised each alarm.
  std::set<MemberId> no_space;
  std::set<MemberId> corrupt;
  uint64_t used_bytes = 0;
  int64_t quota_bytes = 0;  // Negative if there is none.
  bool disk_full = false;
  // The SHA-256, in hex, of each certificate and CA file as it was loaded, by path.
  std::map<std::string, std::string> tls_files;

  // Not zero while a write to its disk hangs. `state` stays the same, but the member does nothing.
  std::chrono::milliseconds stalled_for{};
  // Its log may once have reached this index, and no longer does. Zero if there is no doubt.
  LogIndex doubt_index{};

  bool stalled() const { return stalled_for.count() > 0; }
};

Report ReadReport(const admin::v1::InspectResponse& response);

}  // namespace quorate::model
