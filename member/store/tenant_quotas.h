#pragma once

#include <absl/container/btree_map.h>

#include <string>
#include <string_view>

#include "member/common/api/command.pb.h"
#include "member/store/history.h"

namespace quorate::store {

// The bytes that a prefix may hold, and the requests that a user may make in a second. The first
// are enforced here, alike on all members. Each member enforces the second for its own clients.
class TenantQuotas {
 public:
  static constexpr size_t kMaxQuotas = 4096;
  static constexpr size_t kMaxNameBytes = 512;
  static constexpr uint64_t kMaxRate = 1'000'000;

  // Changes are added to `batch`.
  TenantQuotas(engine::Batch& batch, History& history) : batch_(batch), history_(history) {}

  static absl::Status Validate(const admin::v1::Quota& quota);

  admin::v1::ListQuotasResponse List() const;
  // Zero if there is no limit.
  uint64_t RateOf(std::string_view user) const;

  absl::Status Apply(const admin::v1::Quota& quota);
  // Fails with ResourceExhausted if the command's puts would take a prefix past its quota.
  absl::Status Admit(const api::Command& command);

  // For opening a store, after its history.
  absl::Status Load(std::string_view bytes);

 private:
  using Limits = absl::btree_map<std::string, admin::v1::Quota>;

  void Set(const admin::v1::Quota& quota);

  engine::Batch& batch_;
  History& history_;
  Limits bytes_;
  Limits rates_;
};

}  // namespace quorate::store
