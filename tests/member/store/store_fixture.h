#pragma once

#include <gtest/gtest.h>

#include "member/engine/memory_engine.h"
#include "member/store/kv.h"
#include "member/store/store.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::store {

// A store that takes commands and requests in protobuf's text format.
class StoreFixture : public testing::Test {
 protected:
  // The caller is trusted, unless the command names one.
  absl::StatusOr<api::Result> Apply(api::Command command) {
    if (!command.has_caller()) command.mutable_caller()->set_trusted(true);
    api::Entry entry;
    entry.set_index(store_->applied().index() + 1);
    entry.set_term(1);
    entry.set_time_ms(now_ms_);
    entry.set_command(command.SerializeAsString());
    return store_->Apply(entry, [](const api::Command&) { return true; }).value().value().result;
  }

  absl::StatusOr<api::Result> Apply(const std::string& text) {
    return Apply(FromText<api::Command>(text));
  }

  absl::StatusOr<etcdserverpb::RangeResponse> Range(const etcdserverpb::RangeRequest& request) {
    etcdserverpb::RangeResponse response;
    QUORATE_ASSIGN_OR_RETURN(Lookups lookups, StartRead(store_->history(), request, response));
    QUORATE_RETURN_IF_ERROR(Finish(lookups, store_->history()));
    return response;
  }

  void Reopen() {
    ASSERT_OK(store_->Commit());
    store_ = Store::Open(*engine_).value();
  }

  engine::MemoryContent durable_;
  std::unique_ptr<engine::Engine> engine_ = engine::MakeMemoryEngine(durable_);
  std::unique_ptr<Store> store_ = Store::Open(*engine_).value();
  uint64_t now_ms_ = 0;
};

}  // namespace quorate::store
