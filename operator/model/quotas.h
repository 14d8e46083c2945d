// Quotas for tenants: as QuorateQuotas declare them, and as the members hold them.
#pragma once

#include <cstdint>
#include <string>

namespace quorate::model {

struct QuotaSubject {
  bool is_user = false;
  std::string name;  // The prefix or the user.

  auto operator<=>(const QuotaSubject&) const = default;
};

struct DeclaredQuota {
  QuotaSubject subject;
  uint64_t limit = 0;  // Bytes, or requests per second.

  bool operator==(const DeclaredQuota&) const = default;
};

struct ActualQuota {
  uint64_t limit = 0;
  bool managed = false;  // The operator has set it.

  bool operator==(const ActualQuota&) const = default;
};

struct SetQuota {
  std::string leader;
  QuotaSubject subject;
  uint64_t limit = 0;  // Zero deletes it.
};

}  // namespace quorate::model
