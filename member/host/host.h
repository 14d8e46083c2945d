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

namespace quorate::api {
class Caller;
class LogWrite;
}  // namespace quorate::api

namespace quorate::replica {
class DataDir;
class Replica;
struct Rejection;
}  // namespace quorate::replica

namespace quorate::host {

// The old data that a new cluster begins with, at the origin's first revision.
struct RestoreResult {
  admin::v1::Origin origin;
  int64_t compact_revision = -1;
};

// The life of one member in one process: its data directory, and the replica that runs on it once
// it belongs to a cluster. Use it from the event loop, and destroy it after the loop has ended.
class Host {
 public:
  // kFailed is for trouble that says nothing against the data, such as a full disk. The process
  // should end, and a later start may well work.
  enum class State { kBlank, kStarting, kServing, kRemoved, kDamaged, kFailed, kFenced, kDiverged };

  // Opens the data directory, and creates a blank one if there is none. Fails, with no data
  // touched, if the directory is in use, not ours or too new. Damage is no failure: the host
  // opens as kDamaged. `on_change` is deferred to the loop after each later change of state or
  // fitness.
  static absl::StatusOr<std::unique_ptr<Host>> Open(replica::Options options,
                                                    replica::Environment environment,
                                                    std::function<void()> on_change);
  ~Host();

  State state() const { return state_; }
  // Why the state is one of the last five, with the remedy. Those states are final.
  const std::string& reason() const { return reason_; }
  // The first two are zero while the directory is blank.
  ClusterId cluster_id() const;
  MemberId member_id() const;
  Incarnation incarnation() const;
  // Zero if there is none, or it is unknown.
  MemberId leader() const;
  bool is_learner() const;

  // A write to its disk hangs, so it must serve no client.
  bool stalled() const;
  // A CORRUPT alarm may mean this member, so it must serve no data.
  bool corrupt() const;
  admin::v1::InspectResponse Inspect() const;
  // Lets a part of the process that the host does not know add to every later Inspect.
  void ExtendInspect(std::function<void(admin::v1::InspectResponse&)> describe) {
    describers_.push_back(std::move(describe));
  }
  replica::Environment& environment() { return environment_; }

  // The caller who presents `token`, replicated or signed as the options say.
  api::Caller CallerWithToken(std::string_view token) const;

  // Three ways for a blank directory to enter a cluster. Bootstrap starts one whose first
  // `voters` are all given the same list; their incarnations are recorded as they appear.
  absl::Status Bootstrap(ClusterId cluster, MemberId self, std::vector<api::Member> voters);
  absl::Status BootstrapSeed(const admin::v1::FoundRequest& request);
  absl::Status Join(const admin::v1::JoinRequest& request);

  // Founds a cluster on what `copy` puts into the engine: the store's records, all but members and
  // progress. `copy` runs beside the loop, and may use the path `scratch`. If it fails, the
  // directory stays blank. Returns false, and drops both functions, if the call is a repetition.
  using Copier =
      std::function<absl::StatusOr<RestoreResult>(engine::Engine&, const std::string& scratch)>;
  absl::StatusOr<bool> RestoreSeed(const admin::v1::FoundRequest& request, Copier copy, Done done);

  // Stops this member for good. If its data are whole they stay readable, and it is kFenced.
  absl::Status Fence(ClusterId cluster, std::string reason);

  // The replica of a member that is starting, serving or fenced; otherwise null.
  const replica::Replica* data() const;
  // The replica while it is starting or serving; otherwise an error that says why not.
  absl::StatusOr<replica::Replica*> replica() const;

  // Succeeds once a quorum has confirmed that this member is up to date.
  void CheckQuorum(Done done);

  // For the transport, which has checked that the sender belongs to this cluster. The replica
  // itself answers a removed member or a wrong incarnation.
  void Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message);
  // The first connection to `peer` opened, or one was replaced and messages may have been lost.
  void OnConnected(MemberId peer);
  // The last connection to `peer` closed.
  void OnDisconnected(MemberId peer);

  // Hands over leadership, fails what is still waiting, saves the state and calls `done`.
  void Stop(Task done);

 private:
  Host(replica::Options options, replica::Environment environment);

  bool running() const;
  absl::Status OpenDirectory();
  absl::Status OpenReplica();
  absl::Status StartReplica();
  absl::Status CommitAndStart(ClusterId cluster, MemberId self, const admin::v1::Origin* origin);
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
  // Null if it is too damaged to say whose it is.
  std::unique_ptr<replica::DataDir> data_dir_;
  std::unique_ptr<replica::Replica> replica_;
  // The ids for which the blank directory is being filled.
  std::optional<std::pair<ClusterId, MemberId>> restoring_;
  std::vector<std::function<void(admin::v1::InspectResponse&)>> describers_;
};

}  // namespace quorate::host
