// What users ask of a cluster through a QuorateOperation or a QuorateBackup.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/ids.h"
#include "operator/model/time.h"

namespace quorate::model {

enum class RequestType {
  kRecoverQuorum,
  kRestore,
  kReplaceMember,
  kMoveLeader,
  kRestart,
  kRotateCa,
  kRotateRootPassword,
  kPromote,
};

// At most one of the first two is set. Neither means the newest point.
struct RestorePoint {
  std::optional<int64_t> revision;
  std::optional<PreciseTime> time;
  std::string timeline;  // A person's choice of history. Usually empty.

  bool operator==(const RestorePoint&) const = default;
};

// A QuorateOperation. Its spec cannot be edited.
struct Request {
  std::string name;
  std::string uid;
  RequestType type = RequestType::kRestart;
  ClusterId cluster_id{};  // Refused on any other cluster id. Zero if it names none.
  std::string member;
  RestorePoint point;
  std::optional<Time> created_at;  // By the API server's clock. The state does not keep it.
  bool force = false;

  bool operator==(const Request&) const = default;
};

// A refused request has changed nothing. A failed request may have changed something.
enum class Outcome { kRunning, kSucceeded, kRefused, kFailed };

struct RequestStep {
  Time time;
  std::string action;
  std::string message;

  bool operator==(const RequestStep&) const = default;
};

// A request as the state records it. The record outlives the resource.
struct RequestRecord {
  Request request;
  Time started_at;
  Outcome outcome = Outcome::kRunning;
  std::optional<Time> finished_at;
  std::string message;  // Explains the outcome.
  std::vector<RequestStep> steps;
  uint64_t follow_generation = 0;  // Of a Promote: the cluster's when the request began.

  bool operator==(const RequestRecord&) const = default;
};

// A QuorateBackup.
struct BackupRequest {
  std::string name;
  std::string uid;

  bool operator==(const BackupRequest&) const = default;
};

// A QuorateBackup that has its snapshot.
struct TakenBackup {
  std::string name;
  std::string location;
  int64_t revision = 0;
  LogIndex index{};  // Zero if version 0.1 took it.
  bool expired = false;

  bool operator==(const TakenBackup&) const = default;
};

// The words that users see.
std::string_view Name(RequestType type);
std::string_view Name(Outcome outcome);

}  // namespace quorate::model
