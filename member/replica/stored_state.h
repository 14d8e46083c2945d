#pragma once

#include <memory>

#include "member/replica/data_dir.h"
#include "member/store/store.h"

namespace quorate::replica {

// The state of a data directory, opened.
struct StoredState {
  // Any thread may call it. Without an image of the key index, it reads all the data.
  static absl::StatusOr<StoredState> Open(const Options& options, const Environment& environment,
                                          const DataDir& directory) {
    QUORATE_ASSIGN_OR_RETURN(auto engine,
                             environment.open_engine(directory.state_path(), /*create=*/false));
    QUORATE_ASSIGN_OR_RETURN(auto store, store::Store::Open(*engine, options.format));
    return StoredState{std::move(engine), std::move(store)};
  }

  std::unique_ptr<engine::Engine> engine;
  std::unique_ptr<store::Store> store;
};

}  // namespace quorate::replica
