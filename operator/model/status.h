// What a QuorateCluster shows. No decision depends on it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/state.h"

namespace quorate::model {

struct Condition {
  std::string type;
  std::string status;  // "True", "False" or "Unknown"
  std::string reason;
  std::string message;

  bool operator==(const Condition&) const = default;
};

struct MemberStatus {
  std::string name;
  MemberId id{};
  bool voter = false;
  std::string node;
  bool healthy = false;
  LogIndex applied_config_index{};
  std::string version;
  std::string problem;  // With its disk or its log, as the member reports it.
};

struct Survivor {
  std::string name;
  Point end;  // The end of its log.
};

struct MissingMember {
  std::string name;
  std::string reason;
};

struct QuorumLoss {
  std::vector<Survivor> survivors;  // The newest log first.
  std::vector<MissingMember> lost;
  std::vector<MissingMember> silent;
  bool proven = false;  // No quorum can return.
  std::string at_risk;
  std::string command;  // Empty if there is nothing to recover from.
};

struct KeptPvc {
  std::string name;
  std::string reason;  // Such as kKeptDiverged.
  std::string message;
  std::string command;  // The command that exports the data.
};

struct Status {
  std::string phase;
  std::string reason;
  ClusterId cluster_id{};
  std::string leader;
  int replicas = 0;
  int ready_replicas = 0;
  LogIndex config_index{};
  int64_t storage_bytes = 0;  // Of the smallest volume. Zero if there is none.
  std::vector<MemberStatus> members;
  std::optional<Operation> operation;
  std::string waiting_for;
  std::vector<Operation> history;
  std::vector<Condition> conditions;
  std::optional<BackupReport> backup;  // If it has no windows, the status keeps its old ones.
  std::string read_only;               // Why writes are refused, if they are.
  std::set<std::string> undeclared_accounts;
  std::optional<QuorumLoss> quorum_loss;
  std::optional<Origin> origin;
  std::vector<std::string> retired_pvcs;  // Without those that are kept.
  std::vector<KeptPvc> kept_pvcs;
  std::optional<FollowReport> follow;
  std::string endpoint;
  std::string external_endpoint;
  Time certificates_expire = Time::max();
};

}  // namespace quorate::model
