#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tests/simulation/platform.h"
#include "tests/simulation/watchers.h"

namespace quorate::simulation {

// The data under one cluster id, with its own reference history and its own clients. A recovery or
// a restore starts a new generation, so every check that needs a single history still has one.
struct Generation {
  Generation(Context& context, ReferenceHistory initial)
      : history(std::move(initial)),
        tokens(context),
        clients(context, history, tokens),
        watchers(context, history, clients) {}

  ReferenceHistory history;
  Tokens tokens;
  Clients clients;
  Watchers watchers;

  // The generation that this one replaces. Null for the first.
  const Generation* parent = nullptr;
  admin::v1::Origin origin;

  // The newest revision that the log records as shipped, and its timeline. Zero if there is none.
  Revision shipped = 0;
  std::string timeline;
  // A fault has destroyed the disks of a majority.
  bool quorum_destroyed = false;
  // The owner has asked for a recovery, and so has accepted more loss than a policy may.
  bool recovery_requested = false;
};

// Follows the cluster through recoveries and restores, and checks each of them.
class Generations {
 public:
  Generations(Context& context, Platform& platform);

  // The one that the operator's state names.
  Generation& current() { return *all_.at(context_.generation()); }

  // Call these after each event on `machine`, and before it is turned off.
  void Observe(const Machine& machine);
  void OnTurnOff(const Machine& machine);

  // Call it after each write of the state. Returns whether another generation has taken over.
  bool OnStateSaved(const model::State& state);

  // Sends a request to the generation that was replaced last, if any of its members still serves.
  void ActAsStaleClient();

  // The status names the data that the current generation really started with.
  void CheckOrigin(const model::Status& status);
  // Restores the archive's newest point, which must be the current history at `least` or later.
  void CheckArchive(Revision least);

 private:
  // What a seed member was last told to copy, and what those sources held.
  struct Sources {
    Generation* parent = nullptr;
    std::optional<Revision> revision;
    Revision shipped = 0;
    // The survivor's history with its entire log applied, and where that log ends.
    std::optional<ReferenceHistory> survivor;
    std::pair<uint64_t, uint64_t> survivor_end;
  };

  void OnSurvivorReached(const Machine& seed, const Machine& survivor);
  void Begin(const Machine& seed);
  const ReferenceHistory& SourceOf(const admin::v1::Origin& origin, const Sources& sources);
  void CheckTakeover(Generation& old, const model::State& before, const model::State& after);

  Context& context_;
  Platform& platform_;
  std::map<GenerationId, std::unique_ptr<Generation>> all_;
  std::map<MemberId, Sources> sources_;
  std::optional<GenerationId> replaced_;
  model::State last_state_;
};

}  // namespace quorate::simulation
