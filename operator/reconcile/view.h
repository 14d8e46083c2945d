#pragma once

#include <memory>
#include <optional>
#include <string>

#include "operator/access/secrets.h"
#include "operator/model/observed.h"
#include "operator/reconcile/store.h"
#include "operator/reconcile/surroundings.h"

namespace quorate::reconcile {

// One pass's knowledge: the facts for planning, and the objects behind them for acting.
//
// It is 4 KiB, and each of hundreds of threads keeps all the stack that it has ever used, so it is
// passed by pointer.
struct View {
  View(Snapshot objects, const Caches& caches, const Store* live = nullptr)
      : snapshot(std::move(objects)), surroundings(caches, live) {}

  Snapshot snapshot;
  Surroundings surroundings;
  model::Observed observed;
  model::ByName<std::string> pod_addresses;        // Empty text for a pod that has none.
  std::unique_ptr<const access::Secrets> secrets;  // Present if there is a state.
  // Until then, time alone changes nothing that was made of them. Empty if it soon may.
  std::optional<model::Time> secrets_steady_until;
  std::string accounts_digest;  // Of the answer behind Security::accounts, or of its failure.
};

}  // namespace quorate::reconcile
