#pragma once

#include <list>
#include <memory>
#include <vector>

#include "member/common/base/check.h"
#include "member/common/rpc/front_end.h"
#include "member/follow/standby.h"
#include "member/replica/replica.h"
#include "member/service/probes.h"
#include "member/service/watch_service.h"
#include "tests/fakes/machines/machine.h"

namespace quorate::switchover {

class Site;

// A member's services and its part in following, for as long as its machine is on.
struct Process {
  Process(machines::Machine& machine, follow::Connectors connectors);

  machines::Machine& machine;
  rpc::Router router;
  service::Probes probes;
  service::Watches watches;
  follow::Standby standby;
  const rpc::Backend backend;
  // The streams that it serves.
  std::list<std::shared_ptr<void>> calls;
};

// Three members in one region.
class Site {
 public:
  Site(machines::World& world, ClusterId id);

  machines::World& world() const { return world_; }
  const std::vector<machines::Machine*>& machines() const { return machines_; }

  // The members' flags name `other` from their next start on.
  void Follow(Site& other) { source_ = &other; }
  void Bootstrap();
  void StartAll();
  // Call it before a machine is turned off.
  void Forget(const machines::Machine& machine) { processes_.erase(machine.id()); }

  // Null if the member is off.
  std::shared_ptr<Process> ProcessOn(const machines::Machine& machine) const;
  // The member that believes that it leads the highest term. Null if there is none.
  machines::Machine* Leader() const;

  // Nothing passes between this region and another.
  bool cut_off = false;

 private:
  follow::Connectors ConnectorsFor(machines::Machine& machine);

  machines::World& world_;
  const ClusterId id_;
  std::vector<machines::Machine*> machines_;
  Site* source_ = nullptr;
  machines::SimDisk scratch_;
  std::list<engine::MemoryContent> scratch_engines_;
  std::map<MemberId, std::shared_ptr<Process>> processes_;
};

}  // namespace quorate::switchover
