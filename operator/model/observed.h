// Everything that one decision may depend on. Any part of it may be a little out of date.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/model/report.h"
#include "operator/model/security.h"
#include "operator/model/spec.h"
#include "operator/model/state.h"
#include "operator/model/step_key.h"

namespace quorate::model {

// The label quorate.io/role. Only a voter gets clients and counts for the disruption budget.
enum class Role { kNone, kLearner, kVoter };

struct Pod {
  std::string uid;
  Role role = Role::kNone;
  std::string node;
  bool ready = false;
  bool finished = false;  // Its containers have ended and will not be started again.
  bool terminating = false;
  bool orphaned = false;  // It has no owner.
  bool outdated = false;  // It was made for other settings than the spec's.
  bool pinned = false;    // It was made without the rules that keep members apart.
  Time created_at;
  std::string trouble;                  // Why it does not run, in Kubernetes' words.
  std::set<std::string> avoided_nodes;  // Those that were reserved for others when it was made.
  std::set<std::string> avoided_zones;
  std::optional<int64_t> volume_bytes;  // The size that its quota follows from.
  std::string restart_request;          // The UID of the Restart that ran when it was made.
  bool retired = false;                 // It was made only to hand a retired member's data over.
  std::string snapshot_pvc;             // The owner's claim that it mounts, if any.
  bool tentative =
      false;  // It was made without spec.backup, for a restore that could be called off.
  std::string image;

  bool operator==(const Pod&) const = default;
};

struct Pvc {
  std::string uid;
  // Whom it was made for.
  ClusterId cluster_id{};
  MemberId member_id{};
  int slot = 0;

  bool bound = false;
  bool terminating = false;
  bool outdated = false;  // It was made for another size or class.
  bool volume_gone = false;
  std::string local_node;  // The only node that can reach its volume, if there is such a one.
  bool retired = false;    // It is labelled so.
  std::string kept;        // Why it must never be deleted: the value of kKeptLabel, if it has that.
  std::optional<std::string> bootstrap_source;  // As the state had it when the claim was made.

  std::string storage_class;
  int64_t requested = 0;  // In bytes.
  // What a new pod would find, which is what was requested until there is a volume.
  int64_t capacity = 0;
  bool expandable = false;     // Its class allows a larger request.
  bool growth_failed = false;  // The driver has given up on the request.

  bool zonal = false;  // Only the nodes of one zone can reach its volume.
  std::string image;   // A copy of State::image, for when the state is lost.

  bool operator==(const Pvc&) const = default;
};

struct Node {
  std::string zone;
  bool ready = false;
  bool out_of_service = false;
  std::string drain;  // The sign that it is being emptied, such as "is cordoned".

  bool operator==(const Node&) const = default;
};

// A Secret or a Service.
struct Object {
  std::string uid;
  bool current = true;  // It holds what it should.
  bool terminating = false;

  bool operator==(const Object&) const = default;
};

struct DisruptionBudget {
  int min_available = 0;
  bool current = true;  // Apart from the number.

  bool operator==(const DisruptionBudget&) const = default;
};

struct Proxies {
  bool has_secret = false;
  std::optional<Object> service;
  std::optional<Object> deployment;
  int ready = 0;        // Of those that are as the spec says.
  std::string trouble;  // Why pods cannot be made, in Kubernetes' words.

  bool operator==(const Proxies&) const = default;
};

// A step that failed, and waits for its retry.
struct BackoffEntry {
  std::string description;  // Of the step.
  std::string error;
  bool retry_due = false;
};

template <typename T>
using ByName = std::map<std::string, T>;

// The pods and claims of retired members, and of a founder that has not taken over yet.
struct Aside {
  ByName<Pod> pods;
  ByName<Pvc> pvcs;
};

// What the etcd that was imported said last. Both are empty until it has been asked.
struct SourceProbe {
  int64_t revision = 0;
  std::string error;

  bool operator==(const SourceProbe&) const = default;
};

// What a member said last about the point that a Restore asks for.
struct PointCheck {
  std::string request;   // The UID of the Restore.
  std::string error;     // Empty if the archive has the point.
  bool refused = false;  // The error is no outage, and would recur.
};

struct Observed {
  Time now;
  uint64_t entropy = 0;  // The source of new ids.
  std::string default_image;
  std::string domain;

  Cluster cluster;
  std::optional<State> state;
  std::string state_uid;
  std::string state_error;  // Why the ConfigMap, which exists, gave no state.

  // The resources that name this cluster and show no outcome yet, oldest first.
  std::vector<Request> requests;
  std::vector<BackupRequest> backups;
  std::vector<TakenBackup> taken_backups;  // Those that have succeeded.

  // Only objects that carry this cluster's labels.
  ByName<Pod> pods;
  ByName<Pvc> pvcs;
  Aside aside;  // Not in the two above.
  std::optional<Object> pod_monitor;
  Proxies proxies;
  ByName<Object> secrets;
  ByName<Object> services;
  std::optional<DisruptionBudget> budget;
  Security security;

  ByName<Node> nodes;  // Those that the pods and claims name, if they exist.
  int zones = 0;       // Of all nodes.
  // While voters are crowded or being drained: the zone of each node that could take a member if it
  // has room.
  ByName<std::string> open_nodes;
  ByName<Report> reports;  // Of the members that answered just now.

  // What this process remembers. Losing it costs a retry and nothing else.
  std::map<StepKey, BackoffEntry> failed_steps;
  std::string acknowledged;  // The request id of the last change that a member said it made.
  ByName<std::vector<ClusterId>> archives;  // Whose timelines a place holds, by Describe(s3).
  SourceProbe source;
  PointCheck point_check;
};

// The value under `key`, or null.
template <typename Map>
const typename Map::mapped_type* Find(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace quorate::model
