#include "member/follow/leader/copy_diff.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/store/following.h"

namespace quorate::follow {
namespace {

using store::OtherHistory;

constexpr int kKeysAtOnce = 16384;

}  // namespace

absl::Status CopyDiff::See(const store::AuditRun& run, const store::KeyIndex& index) {
  for (const auto& [change, key, checksum] : run.records) {
    const store::KeyEntry own = index.Find(key);
    const bool is_new = !(change < next_);
    const bool is_current =
        own.live() && !(own.changes.back() < change) && !(change < own.changes.back());
    if (is_current && checksum != own.checksum) {
      return OtherHistory(
          fmt::format("its revision {} differs from this cluster's", change.revision));
    }
    // A key that was deleted and only later created again has vanished too.
    if (is_current || (own.live() && is_new && change.revision <= compacted_)) {
      covered_.push_back(own.changes.back());
    }
    if (is_current || is_new || change.deleted) {
      unexplained_.erase(key);
    } else {
      unexplained_.insert(key);
    }
  }
  return absl::OkStatus();
}

absl::Status CopyDiff::Finish() {
  std::sort(covered_.begin(), covered_.end());
  if (unexplained_.empty()) return absl::OkStatus();
  return OtherHistory(fmt::format("it has old values that this cluster does not have, for {} keys",
                                  unexplained_.size()));
}

absl::Status CopyDiff::FindVanished(const store::KeyIndex& index) {
  const std::string first = *std::exchange(from_, std::nullopt);
  absl::Status status;
  int left = kKeysAtOnce;
  index.Visit(store::KeyRange::From(first), [&](const store::KeyEntry& own) {
    if (left-- == 0) {
      from_ = own.key;
      return false;
    }
    if (!own.live() || std::binary_search(covered_.begin(), covered_.end(), own.changes.back()))
      return true;
    // Otherwise the source would still have the put, and the delete after it.
    if (own.changes.back().revision >= compacted_) {
      status = OtherHistory(
          fmt::format("it lacks this cluster's revision {}", own.changes.back().revision));
      return false;
    }
    vanished_.emplace_back(own.key);
    return true;
  });
  return status;
}

}  // namespace quorate::follow
