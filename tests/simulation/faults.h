#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "tests/simulation/disk_losses.h"
#include "tests/simulation/operator.h"
#include "tests/simulation/owner.h"

namespace quorate::simulation {

// Injects faults, and the changes that owners make at a bad moment. Each seed draws from only some
// kinds, because a frequent kind hides the kinds that need time to do damage.
class Faults {
 public:
  enum class Target { kMembers, kDisks, kKubernetes, kOperator, kSpec, kBucket, kData };

  struct Parts {
    Context& context;
    Platform& platform;
    DiskLosses& losses;
    Generations& generations;
    Owner& owner;
    Operator& leading;
    Operator& standby;
  };

  explicit Faults(const Parts& parts);

  // The names under which the kinds are counted.
  static std::vector<std::string> Names(std::initializer_list<Target> targets);

  // From now on, faults of some of the target's kinds come at intervals of about `mean`.
  void Begin(Target target, Duration mean);
  // Undoes every fault that can be undone. Lost disks and changes of the spec stay.
  void End();

 private:
  // `inject` returns false if it had nothing to act on.
  struct Kind {
    Target target;
    const char* name;
    bool (Faults::*inject)();
    int weight = 1;
  };
  static std::span<const Kind> Kinds();

  bool KillProcess();
  bool CutPowerOfOne();
  bool CutPowerOfAll();
  bool CutPowerDuringWrite();
  bool FailSyncs();
  bool FillDisk();
  bool PauseProcess();
  bool StallDisk();
  bool FlushEngine();
  bool JumpClock();
  bool MoveLeader();
  bool Isolate();
  bool PartitionBothWays() { return Partition(/*one_way=*/false); }
  bool PartitionOneWay() { return Partition(/*one_way=*/true); }
  bool Partition(bool one_way);
  bool DegradeNetwork();

  bool CutLogTail() { return LoseLogTail(/*zeroed=*/false); }
  bool ZeroLogTail() { return LoseLogTail(/*zeroed=*/true); }
  bool LoseLogTail(bool zeroed);
  bool RestoreOldCopy();
  bool ForceStaleMember();
  bool HangWorkerQueue();
  bool HangDisk();

  bool WipeDisk();
  bool WipeDiskAndRejoin();
  bool DamageDisk();
  bool DeletePvc();

  bool PowerOffNode();
  bool SilenceKubelet();
  bool DeletePod();
  bool DrainNode();
  bool FillNodes();
  bool DeleteState();

  bool StallCaches();
  bool DisruptCalls();
  bool RunTwoOperators();
  bool HideMember();
  bool JumpOperatorsClock();

  bool Scale();
  bool ChangeImage();
  bool ChangeStorageClass();
  bool Hibernate();
  bool AskForOperation();

  bool CutOffBucket();
  bool LoseBucketResponses();

  bool AskForRestore();
  bool DestroyMajorityOfDisks();
  bool DestroyMajorityOfNodes();
  bool DestroyAllButALaggard();
  void DestroyOnceArchiveIsAhead(const Machine& laggard, Instant deadline);
  std::set<std::string> ChooseMajority();
  bool Destroy(const std::set<std::string>& victims);

  // A machine that is on, and often the leader.
  bool OnVictim(absl::FunctionRef<void(Machine&)> harm);
  // A pod that has a node and a volume.
  bool OnPod(absl::FunctionRef<void(const std::string& member, model::Pod&)> harm);
  // A machine that is on, and whose disk the cluster can spare.
  bool OnSpareDisk(absl::FunctionRef<void(Machine&)> destroy);
  // Runs `undo` after a random time up to `longest`, or when the faults end.
  void UndoWithin(Duration longest, Task undo);

  Context& context_;
  machines::World& world_;
  machines::SeededRandom& dice_;
  Platform& platform_;
  DiskLosses& losses_;
  Generations& generations_;
  Owner& owner_;
  Operator& leading_;
  Operator& standby_;
  std::vector<Task> undo_tasks_;
  bool ended_ = false;
};

}  // namespace quorate::simulation
