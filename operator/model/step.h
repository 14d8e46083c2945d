// The things that the operator can do next. Each is safe to repeat, and safe to arrive late.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>

#include "operator/model/observed.h"

namespace quorate::model {

// An Event, to record once its step has succeeded.
struct Event {
  std::string reason;
  std::string message;
  bool warning = false;
};

// The cluster is as its spec says.
struct Settled {};

// Nothing can be done now. The message names the cause, and the remedy if a person is needed.
struct Wait {
  std::string reason;
  std::string message;
};

// Compare-and-swap against the state that was observed.
struct SaveState {
  State state;
  std::optional<Event> event;
  bool needs_live_read =
      false;  // Read the objects from the API server first: the cache may be stale.
};

struct SetFinalizer {
  bool present = false;
};

enum class Part {
  kPeerCa,
  kClientCa,
  kRootSecret,
  kMemberSecret,
  kUserSecret,
  kPeerService,
  kClientService,
  // Only its selector, which must follow a recovery even if Kubernetes refuses spec.service.
  kClientSelector,
  kPvc,
};

// Creates an object, or corrects one that is ours.
struct Ensure {
  Part part = Part::kPeerCa;
  std::string name;
  Member member;     // For a PVC.
  std::string user;  // For a user's Secret.
};

struct SetDisruptionBudget {
  int min_available = 0;
};

enum class ProxyPart { kService, kDeployment };

struct SetProxyPart {
  ProxyPart part = ProxyPart::kService;
  bool present = false;
};

struct SetPodMonitor {
  bool present = false;
};

// Where a pod may go, beyond what the spec says.
struct Placement {
  bool over_zones = false;
  // The volume is local to one node, so no rule of the operator may keep the pod from that node.
  bool pinned = false;
  // Nodes that the pod must avoid: those with other members' volumes, even while their pods are
  // gone, and those on which a new voter would make the cluster survive fewer failures.
  std::set<std::string> reserved_nodes;
  std::set<std::string> only_nodes;  // Empty for any.
  bool despite_cordon = false;
  std::set<std::string> avoided_zones;
};

struct StartPod {
  Member member;
  Role role = Role::kNone;
  Placement placement;
  std::optional<int64_t> volume_bytes;  // By default spec.storage.size.
  std::string restart_request;
  bool retired = false;  // The member starts fenced, only to export its data.
};

// Asks for spec.storage.size.
struct GrowPvc {
  std::string name;
};

// Gives a PVC kImageAnnotation.
struct MarkPvc {
  std::string name;
  std::string image;
};

// Gives a pod its role, and the cluster as its owner.
struct MarkPod {
  std::string name;
  Role role = Role::kNone;
};

enum class ObjectKind { kPod, kPvc, kSecret, kState };

struct Delete {
  ObjectKind kind = ObjectKind::kPod;
  std::string name;
  std::string uid;
};

struct BootstrapSeed {
  ConfigMember seed_member;
  std::optional<ClusterId> cluster_id;  // By default the state's.
};

// Saves `state`, which counts the attempt, and then has a blank member copy existing data.
struct RestoreSeed {
  State state;
  ClusterId cluster_id{};
  ConfigMember seed_member;
  // One source, or both a survivor and an archive. The seed member then takes the newer of the two.
  Bootstrap source;
  std::optional<ConfigMember> survivor;
  int64_t served_revision = 0;
  bool require_archive = false;  // The survivor is not taken unless the archive can be compared.
};

// Has a member look for a Restore's point, for Observed::point_check.
struct FindPoint {
  std::string member;
  std::string request;
  FromArchive archive;
};

struct SetReadOnly {
  std::string leader;
  ClusterId cluster_id{};
  std::string reason;  // Empty to take writes again.
};

// Starts the leases that came with an import, each from its full TTL.
struct StartLeases {
  std::string leader;
};

// Asks a standby to take its source's place. Report::follow then shows the outcome under `id`.
struct PromoteStandby {
  std::string leader;
  uint64_t id = 0;
  bool force = false;
  uint64_t generation = 0;
};

// Has a member list the archive, for Observed::archives.
struct ListArchive {
  std::string member;
  Storage storage;
};

struct Fence {
  std::string member;
  ClusterId cluster_id{};
};

struct RetirePvc {
  std::string name;
};

// Gives a PVC kKeptLabel.
struct KeepPvc {
  std::string name;
  std::string label;
  std::string cause;
};

struct Join {
  ConfigMember learner;
};

// A new learner is also told to join.
struct ChangeMembership {
  std::string leader;
  MembershipChange change;
};

struct MoveLeader {
  std::string leader;
  ConfigMember target;
};

enum class AlarmType { kNoSpace, kCorrupt };

struct ClearAlarm {
  std::string leader;
  AlarmType alarm = AlarmType::kNoSpace;
  MemberId member{};
};

// Asks the leader for a QuorateBackup's snapshot. It is repeated until the leader has the snapshot.
struct TakeSnapshot {
  BackupRequest backup;
  std::string leader;
  std::string progress;  // The QuorateBackup's message until then.
};

// The status of a QuorateBackup that must wait, or that is refused.
struct BackupPhase {
  std::string backup;
  std::string phase;
  std::string reason;
  std::string message;
};

// The work for QuorateBackups. It takes the place of Settled or Wait, so it never delays a repair,
// and it does not change the cluster or the cluster's status.
struct ServeBackups {
  std::optional<Wait> wait;  // The step that it replaces. Empty for Settled.
  std::optional<TakeSnapshot> snapshot;
  std::vector<BackupPhase> phases;
  std::vector<TakenBackup> expiry_changes;
};

using Step =
    std::variant<Settled, Wait, SaveState, SetFinalizer, Ensure, SetDisruptionBudget, SetPodMonitor,
                 SetProxyPart, StartPod, GrowPvc, ClearAlarm, MarkPod, Delete, BootstrapSeed,
                 RestoreSeed, ListArchive, FindPoint, SetReadOnly, Fence, RetirePvc, KeepPvc, Join,
                 ChangeMembership, MoveLeader, Rotate, RefreshPod, NewRootPassword, ChangeAccounts,
                 MarkPvc, ServeBackups, StartLeases, PromoteStandby, SetQuota>;

// A retry of a step has the same key.
StepKey StepKeyOf(const Step& step);

// A phrase such as "promote demo-2".
std::string Describe(const Step& step);

// The Event to record once the step has succeeded, if any.
std::optional<Event> EventOf(const Step& step);

// Whether the step changes the cluster. False for Settled, Wait and ServeBackups.
bool IsAct(const Step& step);

}  // namespace quorate::model
