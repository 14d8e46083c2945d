#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"
#include "member/replica/environment.h"
#include "member/replica/options.h"
#include "member/replica/stored_state.h"

namespace quorate::api {
class Caller;
class LogWrite;
}  // namespace quorate::api

namespace quorate::replica {
class Replica;
struct Rejection;
}  // namespace quorate::replica

namespace quorate::host {

// Describes the restored data with which a new cluster starts, at the origin's first revision.
struct RestoreResult {
  admin::v1::Origin origin;
  int64_t compact_revision = -1;
};

// The lifecycle of one member in one process. It owns the data directory, and the replica that runs
// once the member belongs to a cluster. Use it from the event loop, and destroy it after the loop
// ends.
class Host {
 public:
  // kFailed is for errors that do not mean damaged data, such as a full disk. The process should
  // exit, and a later start may succeed.
  enum class State { kBlank, kStarting, kServing, kRemoved, kDamaged, kFailed, kFenced, kDiverged };

  // Opens the data directory, and creates a blank one if there is none. Fails, and touches no data,
  // if the directory is in use, is not Quorate's, or has a newer format. Damage is not an error:
  // the host opens as kDamaged. `on_change` is deferred to the loop after each change of state or
  // health.
  static absl::StatusOr<std::unique_ptr<Host>> Open(replica::Options options,
                                                    replica::Environment environment,
                                                    std::function<void()> on_change);
  ~Host();

  State state() const { return state_; }
  // The cause and the remedy, for kRemoved and the states after it. Those states are final.
  const std::string& reason() const { return reason_; }
  // The cluster id and the member id are zero while the directory is blank.
  ClusterId cluster_id() const;
  MemberId member_id() const;
  Incarnation incarnation() const;
  // Zero if no leader is known.
  MemberId leader() const;
  bool is_learner() const;

  // A disk write hangs, so the member must not serve clients.
  bool stalled() const;
  // A CORRUPT alarm may apply to this member, so the member must not serve data.
  bool corrupt() const;
  admin::v1::InspectResponse Inspect() const;
  // Lets another part of the process add fields to every later Inspect.
  void ExtendInspect(std::function<void(admin::v1::InspectResponse&)> describe) {
    describers_.push_back(std::move(describe));
  }
  const replica::Options& options() const { return options_; }
  replica::Environment& environment() { return environment_; }
  const replica::Environment& environment() const { return environment_; }

  // The caller who presents `token`, replicated or signed as the options say.
  api::Caller CallerWithToken(std::string_view token) const;

  // Three ways for a blank directory to enter a cluster. Bootstrap starts a cluster whose initial
  // members are all given the same `voters`. Their incarnations are recorded when they connect.
  absl::Status Bootstrap(ClusterId cluster, MemberId self, std::vector<api::Member> voters);
  absl::Status BootstrapSeed(const admin::v1::FoundRequest& request);
  absl::Status Join(const admin::v1::JoinRequest& request);

  // Bootstraps a cluster from the records that `copy` writes to the engine: all tables except
  // members and progress. `copy` runs on a worker queue, and may use the path `scratch`. If it
  // fails, the directory stays blank. A repeated call returns false, and calls neither function.
  using Copier =
      std::function<absl::StatusOr<RestoreResult>(engine::Engine&, const std::string& scratch)>;
  absl::StatusOr<bool> RestoreSeed(const admin::v1::FoundRequest& request, Copier copy, Done done);

  // Stops this member permanently. If its data is intact, the data stays readable, as kFenced.
  absl::Status Fence(ClusterId cluster, std::string reason);

  // The replica of a member that is starting, serving or fenced; otherwise null.
  const replica::Replica* data() const;
  // The replica while it is starting or serving; otherwise an error that says why not.
  absl::StatusOr<replica::Replica*> replica() const;

  // Succeeds once a quorum has confirmed that this member is up to date.
  void CheckQuorum(Done done);

  // Called by the transport, which has checked the sender's cluster id. The replica itself rejects
  // a removed member or a wrong incarnation.
  void Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message);
  // The first connection to `peer` opened, or one was replaced and messages may have been lost.
  void OnConnected(MemberId peer);
  // The last connection to `peer` closed.
  void OnDisconnected(MemberId peer);

  // Transfers leadership, fails the waiting requests, saves the state and calls `done`.
  void Stop(Task done);

 private:
  Host(replica::Options options, replica::Environment environment);

  bool running() const;
  absl::Status OpenDirectory();
  absl::Status OpenReplica(std::optional<replica::StoredState> state);
  absl::Status StartReplica(std::optional<replica::StoredState> state);
  absl::Status CommitAndStart(ClusterId cluster, MemberId self, const admin::v1::Origin* origin,
                              std::optional<replica::StoredState> state);
  absl::StatusOr<bool> CheckCanInitialize(ClusterId cluster, MemberId self,
                                          Incarnation expected) const;
  absl::Status PrepareAndStart(ClusterId cluster, MemberId self, const api::LogWrite& first);
  void WatchDirectory();
  void OnRejected(const replica::Rejection& rejection);
  void OnFailure(const absl::Status& cause);
  std::string ExportHint() const;
  void Notify();
  void SetState(State state, std::string reason = "");

  replica::Options options_;
  replica::Environment environment_;
  std::function<void()> on_change_;
  State state_ = State::kBlank;
  std::string reason_;
  // Null if the directory is so damaged that its identity cannot be read.
  std::unique_ptr<replica::DataDir> data_dir_;
  std::unique_ptr<replica::Replica> replica_;
  // The ids for which data is being restored into the blank directory.
  std::optional<std::pair<ClusterId, MemberId>> restoring_;
  std::vector<std::function<void(admin::v1::InspectResponse&)>> describers_;
};

}  // namespace quorate::host
