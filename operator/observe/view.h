#pragma once

#include <memory>
#include <optional>
#include <string>

#include "operator/access/secrets.h"
#include "operator/io/member_client.h"
#include "operator/io/object_client.h"
#include "operator/model/observed.h"
#include "operator/observe/cluster_scoped_lister.h"

namespace quorate::observe {

// One observation: the values for planning, and the objects behind them for acting.
//
// A View is 4 KiB, and each of hundreds of threads keeps all the stack that it has ever used. So
// allocate it on the heap.
struct View {
  View(io::ObjectSet read, const io::Caches& caches, const io::ObjectClient* live = nullptr)
      : objects(std::move(read)), lister(caches, live) {}

  io::ObjectSet objects;
  ClusterScopedLister lister;
  model::Observed observed;
  io::PodAddresses pod_addresses;
  std::unique_ptr<const access::Secrets> secrets;  // Present if there is a state.
  // Until this time, nothing that was derived from the Secrets changes by itself. Empty if a
  // certificate is about to need renewal.
  std::optional<model::Time> secrets_valid_until;
  std::string accounts_digest;  // Of the response or error behind Security::accounts.
};

}  // namespace quorate::observe
