// All that the operator remembers about a cluster. It is stored in the ConfigMap NAME-state, and is
// written by compare-and-swap before the operator takes the step that it records.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/ids.h"
#include "operator/model/report.h"
#include "operator/model/request.h"
#include "operator/model/time.h"

namespace quorate::model {

// A member's phase only moves down this list, unless the cluster's own configuration says
// otherwise.
enum class MemberPhase {
  kPlanned,    // It has a name and an id, and has not been asked to join. Its disk holds nothing.
  kJoining,    // It has been asked to join, so it may be in the configuration.
  kVoter,      // Its vote is verified.
  kDismissed,  // A new member that is no longer wanted, but may still be in the configuration.
  kRemoved,    // It is verified to be out. Only its objects remain to be deleted.
};

// How many nodes, and how many zones, may fail before quorum is lost.
struct Tolerance {
  int nodes = 0;
  int zones = 0;

  auto operator<=>(const Tolerance&) const = default;
};

struct Member {
  std::string name;
  MemberId id{};
  // Members in different slots are kept apart. A replacement takes the slot of the one it replaces,
  // and so may share its node.
  int slot = 0;
  MemberPhase phase = MemberPhase::kPlanned;
  // It has had a vote, or may have had. Otherwise no write ever depended on its disk.
  bool voted = false;
  // It has not responded since before its removal, so it may have diverged unnoticed.
  bool unexamined = false;
  // The cluster's tolerance when this member's replacement began. The member's PVC stays until the
  // cluster has that tolerance again.
  Tolerance tolerance;

  bool operator==(const Member&) const = default;
};

enum class Action { kBootstrap, kAddLearner, kPromote, kRemove, kRestart };

// One membership change that is about to be asked for, or has been and is not yet verified.
struct MembershipChange {
  Action action = Action::kBootstrap;
  ConfigMember subject;
  LogIndex basis{};  // The change is valid only on the configuration with this index.
  std::vector<ConfigMember> intended;  // The configuration after it.
  std::string request_id;

  bool operator==(const MembershipChange&) const = default;
};

struct VerifiedChange {
  Action action = Action::kBootstrap;
  std::string member;
  LogIndex index{};
  std::vector<std::string> confirmed_by;

  bool operator==(const VerifiedChange&) const = default;
};

enum class OperationKind {
  kCreate,
  kRecoverQuorum,
  kRestore,
  kGrow,
  kShrink,
  kReplaceMember,
  kMoveMember,
  kRemoveLearner,
  kRestart,
  kSpread,
};

struct Operation {
  OperationKind kind = OperationKind::kCreate;
  std::string reason;
  Time started_at;
  Time progressed_at;
  std::optional<Time> finished_at;
  MemberId replaces{};
  std::string cancel_reason;  // Empty unless the operation was cancelled.
  std::vector<VerifiedChange> steps;
  std::optional<MembershipChange> pending;
  // Changes since the last verified one that were acknowledged and did not take effect.
  int ineffective = 0;

  std::string request;  // The UID of the QuorateOperation that asked for a replacement.
  // Of a Restart: the member that is being restarted, and the UID of the pod to delete.
  MemberId restarts{};
  std::string old_pod;
  std::set<std::string> destinations;  // Of a Spread: the nodes that the new member may take.

  bool operator==(const Operation&) const = default;
};

// A member that a recovery has left behind. It never takes part in a cluster again.
struct RetiredMember {
  Member member;
  ClusterId cluster_id{};
  bool discarded = false;  // An abandoned seed member, whose PVC is not kept.
  // The rest is for choosing the survivor.
  bool unusable = false;
  std::optional<Point> end;  // The end of its log, once it is fenced.
  std::optional<Time> silent_since;

  bool operator==(const RetiredMember&) const = default;
};

// The cluster that a recovery or a restore bootstraps. It gets no clients until it has replaced the
// old cluster.
struct NewCluster {
  ClusterId cluster_id{};
  Member seed_member;
  Time planned_at;
  bool given_survivor = false;
  // The restore may still be cancelled, so the new cluster uploads nothing: its timeline would be a
  // fork.
  bool tentative = false;
  // Why the archive could not be copied, if the seed member then copied only the survivor.
  std::string archive_failure;
  // It begins blank, and copies the source of spec.follow again.
  bool standby = false;

  bool operator==(const NewCluster&) const = default;
};

// The stage of a restore in place only moves down this list.
enum class RestoreStage {
  kStarting,        // The seed member is starting.
  kFindingPoint,    // The seed member looks for the point in the archive.
  kStoppingWrites,  // The old cluster is made read-only.
  kShipping,        // The old cluster uploads its last writes.
  kCopying,
  kSwitching,
};

struct RestoreProgress {
  RestoreStage stage = RestoreStage::kStarting;
  std::string copied;  // The seed member's last progress report.
  Time at;             // When `stage` or `copied` last changed.
  // The old cluster may have been serving at some time since the restore began.
  bool had_quorum = false;
  std::optional<int64_t> read_only_revision;  // Of the old cluster, once it was read-only.
  int seed_members = 0;                       // How many have been planned.

  bool operator==(const RestoreProgress&) const = default;
};

// A recovery from lost quorum or, while a Restore request is running, a restore. It ends when the
// new cluster takes over, and an operation then grows that cluster.
struct Recovery {
  std::string reason;
  Time started_at;
  bool needs_survivor = false;  // The user has not agreed to recover from only the archive.
  std::optional<NewCluster> new_cluster;
  RestoreProgress restore;

  bool operator==(const Recovery&) const = default;
};

// The current seed member's attempts to copy existing data.
struct Attempts {
  int count = 0;
  Time last_at;
  int64_t generation = 0;  // The spec's generation at the last attempt.
  std::string failure;     // The last failure that was seen.

  bool operator==(const Attempts&) const = default;
};

// The new members that have failed one after another.
struct Backoff {
  int failures = 0;
  Time last_at;
  std::string cause;  // Of the last failure.

  bool operator==(const Backoff&) const = default;
};

struct State {
  ClusterId cluster_id{};
  // Once true, no member is ever asked to bootstrap this cluster again.
  bool bootstrapped = false;
  // The last image that all voters ran. An empty spec.image means this image.
  std::string image;
  // The DNS domain at creation, so that a new operator or resource changes no address by accident.
  std::string domain;
  // Auth is on, and is to stay on for now. See plan::SwitchAuth.
  bool auth = true;
  // The newest configuration that a majority has confirmed. A leader with an older one has old
  // data.
  LogIndex config_index{};
  int next_number = 1;
  std::vector<Member> members;  // Oldest first.
  std::optional<Operation> operation;
  std::vector<Operation> history;  // Newest last.
  // The QuorateOperations that were accepted or refused, newest last. At most one is running.
  std::vector<RequestRecord> requests;
  bool hibernated = false;
  std::optional<Time> waking_since;  // Until there is a leader again.
  Backoff backoff;
  // The nodes of local volumes that do not exist and have no pod left, and since when.
  std::map<std::string, Time> missing_nodes;

  std::optional<Recovery> recovery;
  Attempts attempts;
  std::vector<RetiredMember> retired;  // Each stays here until only its PVC is left.
  std::vector<ClusterId> former_ids;   // Newest last.
  std::optional<Origin> origin;        // None if this cluster id began empty.
  int64_t source_moved_to = 0;  // The imported etcd's revision, if it changed after the copy.

  // The cluster's own timelines, and how far the member that reported them had applied the log.
  Ancestry ancestry;
  LogIndex ancestry_index{};

  std::string resource_uid;  // Of the QuorateCluster that last took the data over.
  // NamedSource of the spec.bootstrap that the first data came from. None if that is unknown.
  std::optional<std::string> bootstrap_source;
  // The data is older than the resource or the state, and its users have not been listed since.
  bool inherits_accounts = false;
  // Such as "user/app": declared users and roles that came with the data, and have no resource yet.
  std::set<std::string> undeclared_accounts;

  // The role that the members last reported, for when they cannot be asked any more.
  bool standby = false;
  uint64_t follow_generation = 0;

  bool operator==(const State&) const = default;
};

// The members, the retired members and a new cluster's seed member: all that may have a pod.
std::vector<Member> AllMembers(const State& state);

// Every member of the cluster is retired, so the recovery can no longer be cancelled.
bool IsFencedOff(const State& state);

// The new cluster of the recovery in progress, or null.
const NewCluster* NewClusterOf(const State& state);

bool IsTentative(const State& state, const Member& member);

// The state with the cluster id that this member's pod and PVC are to carry.
State StateFor(const State& state, const Member& member);

// The words that users see.
std::string_view Name(MemberPhase phase);
std::string_view Name(Action action);
std::string_view Name(OperationKind kind);
std::string_view Name(RestoreStage stage);

}  // namespace quorate::model
