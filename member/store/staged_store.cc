#include "member/store/staged_store.h"

namespace quorate::store {

absl::StatusOr<std::unique_ptr<StagedStore>> StagedStore::Begin(engine::Engine& engine,
                                                                uint32_t readable) {
  QUORATE_ASSIGN_OR_RETURN(auto replacement, engine.Replace());
  std::unique_ptr<Store> store(new Store(engine, readable));
  return std::unique_ptr<StagedStore>(new StagedStore(std::move(replacement), std::move(store)));
}

absl::Status StagedStore::Add(std::string_view key, std::string_view value) {
  if (loaded_.ok()) loaded_ = store_->Load(key, value);
  return replacement_->Add(key, value);
}

absl::StatusOr<std::unique_ptr<Store>> StagedStore::TakeStore() {
  // The stored format tells records of a newer format from corruption, so check the format first.
  QUORATE_RETURN_IF_ERROR(store_->LoadProgress().status());
  QUORATE_RETURN_IF_ERROR(loaded_);
  store_->FinishLoading();
  return std::move(store_);
}

}  // namespace quorate::store
