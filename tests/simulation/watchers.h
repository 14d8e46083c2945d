#pragma once

#include <map>
#include <memory>
#include <vector>

#include "member/watch/hub.h"
#include "tests/simulation/clients.h"

namespace quorate::simulation {

// Clients that watch through one member after another, and resume where they were. Each must get
// every event of its keys, once and in order, unless it is told that they were compacted.
class Watchers {
 public:
  Watchers(Context& context, ReferenceHistory& history, Clients& clients);
  ~Watchers();

  // One watcher connects, moves, stops reading, reads again, or asks for progress.
  void Act();
  // All watchers connect and read. Returns whether they have had every event.
  bool CatchUp();
  void OnTurnOff(const Machine& machine);

 private:
  class Watcher;

  void Connect(Watcher& watcher);

  Context& context_;
  ReferenceHistory& history_;
  Clients& clients_;
  std::map<MemberId, watch::Hub> hubs_;
  std::vector<std::unique_ptr<Watcher>> watchers_;
};

}  // namespace quorate::simulation
