#pragma once

#include <memory>

#include "member/engine/engine.h"
#include "member/store/store.h"

namespace quorate::store {

// A replacement for an engine's content, and the Store for that content. Each record is loaded into
// the Store as it is added, so the records need not be read again.
class StagedStore final : public engine::Replacement {
 public:
  static absl::StatusOr<std::unique_ptr<StagedStore>> Begin(engine::Engine& engine,
                                                            uint32_t readable);

  absl::Status Add(std::string_view key, std::string_view value) override;
  absl::Status Finish() override { return replacement_->Finish(); }
  absl::Status Install() override { return replacement_->Install(); }

  // What Store::Open would give. Call it once, after Install.
  absl::StatusOr<std::unique_ptr<Store>> TakeStore();

 private:
  StagedStore(std::unique_ptr<Replacement> replacement, std::unique_ptr<Store> store)
      : replacement_(std::move(replacement)), store_(std::move(store)) {}

  const std::unique_ptr<Replacement> replacement_;
  std::unique_ptr<Store> store_;
  absl::Status loaded_;
};

}  // namespace quorate::store
