#include "member/backup/restore/offline_data_dir.h"

#include "member/common/base/check.h"
#include "member/engine/rocks_engine.h"
#include "member/replica/bootstrap_log.h"
#include "member/replica/data_dir.h"

namespace quorate::restore {
namespace {

// No replica runs on the new data directory yet, so nothing may use the event loop or the peers.
class NoLoopOrPeers final : public Executor, public replica::Transport {
 public:
  void Defer(Task) override { Refuse(); }
  void After(Duration, Task) override { Refuse(); }
  void Offload(WorkerQueue, Task, Task) override { Refuse(); }
  void SetPeers(const std::vector<api::Member>&) override { Refuse(); }
  void Send(MemberId, const api::PeerMessage&) override { Refuse(); }

 private:
  static void Refuse() { QUORATE_CHECK(false, "nothing runs while a data directory is made"); }
};

}  // namespace

absl::Status CreateDataDir(Disk& disk, const std::string& path, const std::string& wal_dir,
                           const NewCluster& new_cluster, EngineFiller fill) {
  SystemClock clock;
  SystemRandom random;
  NoLoopOrPeers offline;
  replica::Environment environment{clock, disk, offline, random, offline, engine::OpenRocksEngine};
  const replica::Options options{.data_dir = path, .wal_dir = wal_dir};
  QUORATE_ASSIGN_OR_RETURN(const auto directory, replica::DataDir::Open(options, environment));
  QUORATE_CHECK(directory->blank(), "bootstrapping in a directory that is in use: path={}", path);
  QUORATE_RETURN_IF_ERROR(directory->Prepare(
      replica::FirstEntries(new_cluster.voters), [&](engine::Engine& engine, api::LogWrite& log) {
        const absl::StatusOr<etcd_snapshot::Revisions> revisions = fill(engine);
        if (!revisions.ok()) return revisions.status();
        return replica::MakeStateCoverFirstEntry(engine, revisions->current, revisions->compacted,
                                                 log);
      }));
  return directory->CommitIdentity(new_cluster.cluster, new_cluster.self);
}

}  // namespace quorate::restore
