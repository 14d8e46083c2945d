// Turns Kubernetes objects into the plain facts that Plan reads.
#pragma once

#include <memory>
#include <optional>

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
  View(Snapshot objects, const Caches& caches)
      : snapshot(std::move(objects)), surroundings(caches) {}

  Snapshot snapshot;
  Surroundings surroundings;
  model::Observed observed;
  model::ByName<std::string> pod_addresses;        // Empty text for a pod that has none.
  std::unique_ptr<const access::Secrets> secrets;  // Present if there is a state.
  // Until then, time alone changes nothing that was made of them. Empty if it soon may.
  std::optional<model::Time> secrets_steady_until;
  std::string accounts_digest;  // Of the answer behind Security::accounts, or of its failure.
};

// Fills in all that comes from Kubernetes, but for what ObserveSecurity adds. The snapshot must
// hold the resource with this name.
absl::StatusOr<std::unique_ptr<View>> Observe(Snapshot snapshot, const std::string& name,
                                              const Caches& caches);

// A pod of an earlier resource of the same name counts as terminating: Kubernetes will delete it.
model::Pod ReadPod(const Json& pod, const model::Cluster& cluster);

// The label and value by which a volume is tied to a single node, if it is.
std::optional<std::pair<std::string, std::string>> NodePin(const Json& volume);

}  // namespace quorate::reconcile
