#include "member/common/commands/context.h"

#include "member/common/etcd/key_range.h"

namespace quorate::commands {

absl::Status KeyChoice::Validate() const {
  if (archive_url == "") return absl::InvalidArgumentError("--archive is empty");
  if (prefix || !key.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("KEY is empty; for all keys, add --prefix");
}

std::string KeyChoice::First() const { return key.empty() ? std::string(1, '\0') : key; }

std::string KeyChoice::RangeEnd() const { return prefix ? etcd::PrefixEnd(key) : ""; }

}  // namespace quorate::commands
