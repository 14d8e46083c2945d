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

// The label quorate.io/role. Only a voter gets clients and counts for the PodDisruptionBudget.
enum class Role { kNone, kLearner, kVoter };

struct Pod {
  std::string uid;
  Role role = Role::kNone;
  std::string node;
  bool ready = false;
  bool finished = false;  // Its containers have ended and will not be started again.
  bool terminating = false;
  bool orphaned = false;  // It has no owner.
  bool outdated = false;  // Created for other settings than the spec's.
  bool pinned = false;    // Created without the scheduling rules that keep members apart.
  Time created_at;
  std::string problem;                  // Why it does not run, in Kubernetes' words.
  std::string blocker;                  // The same in one word, unless it is merely starting.
  std::set<std::string> avoided_nodes;  // The nodes reserved for other members at its creation.
  std::set<std::string> avoided_zones;
  std::optional<int64_t> volume_bytes;  // The size from which its quota was computed.
  std::string restart_request;          // The UID of the Restart that was running at its creation.
  bool retired = false;                 // Created only to export a retired member's data.
  std::string source_pvc;               // The user's PVC that it mounts, if any.
  // Created without spec.backup, for a restore that could still be cancelled.
  bool tentative = false;
  std::string image;

  bool operator==(const Pod&) const = default;
};

struct Pvc {
  std::string uid;
  // The member that it was created for.
  ClusterId cluster_id{};
  MemberId member_id{};
  int slot = 0;

  bool bound = false;
  bool terminating = false;
  bool outdated = false;  // Created for another size or storage class.
  bool volume_gone = false;
  std::string local_node;  // For a local volume: the only node that can reach it.
  bool retired = false;    // It has kRetiredLabel.
  std::string kept;        // Why it must never be deleted: the value of kKeptLabel, if it has that.
  std::optional<std::string> bootstrap_source;  // As the state had it when the PVC was made.

  std::string storage_class;
  int64_t requested = 0;  // In bytes.
  // The size that a new pod would find. Until the PVC is bound, that is the requested size.
  int64_t capacity = 0;
  bool expandable = false;     // Its class allows a larger request.
  bool class_missing = false;  // It is not bound, and no StorageClass can provide a volume.
  bool growth_failed = false;  // The CSI driver has given up on the expansion.

  bool zonal = false;  // Only the nodes of one zone can reach its volume.
  std::string image;   // A copy of State::image, for when the state is lost.

  bool operator==(const Pvc&) const = default;
};

struct Node {
  std::string zone;
  bool ready = false;
  bool out_of_service = false;
  std::string drain;  // Why it counts as being drained, such as "is cordoned".

  bool operator==(const Node&) const = default;
};

// A Secret or a Service.
struct ManagedObject {
  std::string uid;
  bool current = true;  // Its content is as the operator wants it.
  bool terminating = false;

  bool operator==(const ManagedObject&) const = default;
};

struct DisruptionBudget {
  int min_available = 0;
  bool current = true;  // Up to date in all but min_available.

  bool operator==(const DisruptionBudget&) const = default;
};

struct Proxies {
  bool has_secret = false;
  std::optional<ManagedObject> service;
  std::optional<ManagedObject> deployment;
  int ready = 0;        // Only pods that match the spec count.
  std::string problem;  // Why pods cannot be created, in Kubernetes' words.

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

// The pods and PVCs of retired members, and of a seed member whose cluster has not taken over yet.
struct InactiveObjects {
  ByName<Pod> pods;
  ByName<Pvc> pvcs;
};

// The last response of the etcd that was imported. Both fields are empty until it has been asked.
struct SourceProbe {
  int64_t revision = 0;
  std::string error;

  bool operator==(const SourceProbe&) const = default;
};

// A member's last response about the point that a Restore asks for.
struct PointCheck {
  std::string request;   // The UID of the Restore.
  std::string error;     // Empty if the archive has the point.
  bool refused = false;  // The error is permanent, and not an outage.
};

struct Observed {
  Time now;
  uint64_t entropy = 0;  // The source of new ids.
  std::string default_image;
  std::string domain;
  // The admission policy lets nobody put another name than their own into kRequesterAnnotation.
  bool requesters_verified = false;

  Cluster cluster;
  std::optional<State> state;
  std::string state_uid;
  std::string state_error;  // Set if the ConfigMap exists but cannot be used.

  // The resources that name this cluster and show no outcome yet, oldest first.
  std::vector<Request> requests;
  std::vector<BackupRequest> backups;
  std::vector<TakenBackup> taken_backups;  // Those that have succeeded.

  // Only objects that carry this cluster's labels.
  ByName<Pod> pods;
  ByName<Pvc> pvcs;
  InactiveObjects inactive;  // These are not in `pods` and `pvcs`.
  std::optional<ManagedObject> pod_monitor;
  Proxies proxies;
  ByName<ManagedObject> secrets;
  ByName<ManagedObject> services;
  bool clients_misrouted = false;  // The clients' Service selects other pods than the voters.
  std::optional<DisruptionBudget> budget;
  Security security;

  ByName<Node> nodes;  // Those that the pods and PVCs name, if they exist.
  int zones = 0;       // How many zones the Kubernetes cluster has.
  // The nodes that could take a member if they have room, each with its zone. Filled in only if
  // plan::NeedsEligibleNodes says so.
  ByName<std::string> eligible_nodes;
  ByName<Report> reports;  // Of the members that responded just now.

  // What this process remembers. Losing it costs a retry and nothing else.
  std::map<StepKey, BackoffEntry> failed_steps;
  std::string acknowledged;  // The request id of the last change that a member said it made.
  ByName<std::vector<ClusterId>> archives;  // The clusters in each archive, by Describe(storage).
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
