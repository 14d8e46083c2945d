#pragma once

#include <cstdint>

namespace quorate::store {

// The newest format of commands and records that this version reads.
//
//   2  The quota is enforced at apply. A cluster can be read-only, or a standby. Changes have
//      authors, and tenants have quotas.
inline constexpr uint32_t kFormat = 2;
inline constexpr uint32_t kAuthorsFormat = 2;
inline constexpr uint32_t kTenantQuotasFormat = 2;

}  // namespace quorate::store
