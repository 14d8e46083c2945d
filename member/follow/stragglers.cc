#include "member/follow/stragglers.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>

#include "member/common/base/status.h"

namespace quorate::follow {
namespace {

using std::chrono::seconds;

constexpr size_t kMostNamed = 8;
constexpr size_t kLongestNamedKey = 200;
// The source gives whole seconds.
constexpr Duration kLeaseRounding = seconds(2);
// Clients renew well before half of the TTL has passed. But many long leases are never renewed, and
// a promotion cannot wait for them.
constexpr int kMostQuietTimesForLease = 4;
constexpr int64_t kLongestTtl = 100 * 365 * 24 * int64_t{3600};

int64_t SecondsAgo(Instant time, Instant now) {
  return std::max<int64_t>(std::chrono::duration_cast<seconds>(now - time).count(), 0);
}

}  // namespace

void Stragglers::OnWrite(store::Revision revision, std::string_view key, Instant now) {
  last_revision_ = revision;
  const bool claimed = claimed_early_.contains(revision);
  claimed_early_.erase(claimed_early_.begin(), claimed_early_.upper_bound(revision));
  if (!claimed) unclaimed_[revision] = {std::string(key.substr(0, kLongestNamedKey)), now};
  Advance(now);
}

void Stragglers::OnClaim(store::Revision revision) {
  if (revision > last_revision_) claimed_early_.insert(revision);
  unclaimed_.erase(revision);
}

void Stragglers::OnLease(const LeaseSighting& sighting, Instant now) {
  Lease& lease = leases_[sighting.id];
  lease.ttl = seconds(std::clamp<int64_t>(sighting.granted, 0, kLongestTtl));
  // This is never later than the real renewal.
  lease.renewal = sighting.asked_at - seconds(std::clamp(sighting.granted - sighting.remaining,
                                                         -kLongestTtl, kLongestTtl));
  lease.seen_at = now;
  if (std::exchange(lease.source_term, sighting.source_term) != sighting.source_term ||
      !lease.first_renewal) {
    lease.first_renewal = lease.renewal;
  }
  const bool covered = lease.claimed_at && *lease.claimed_at >= lease.renewal;
  if (!covered && !lease.unclaimed_since) lease.unclaimed_since = now;
}

void Stragglers::OnLeaseClaim(int64_t id, Instant now) {
  Lease& lease = leases_[id];
  lease.claimed_at = lease.seen_at = now;
  lease.first_renewal.reset();
  lease.unclaimed_since.reset();
}

void Stragglers::KeepLeases(Instant now, const std::function<bool(int64_t)>& exists) {
  absl::erase_if(leases_, [&](const auto& entry) {
    return now - entry.second.seen_at >= kClaimTime && !exists(entry.first);
  });
}

void Stragglers::Advance(Instant now) {
  while (!unclaimed_.empty() && now - unclaimed_.begin()->second.at >= kClaimTime) {
    Write write = std::move(unclaimed_.begin()->second);
    unclaimed_.erase(unclaimed_.begin());
    std::erase_if(found_, [&](const Write& known) { return known.key == write.key; });
    found_.push_back(std::move(write));
    if (found_.size() > kMostNamed) found_.pop_front();
  }
  while (!found_.empty() && now - found_.front().at >= kClaimTime + quiet_time_) found_.pop_front();
}

bool Stragglers::IsSuspect(const Lease& lease, Instant now) const {
  if (!lease.unclaimed_since) return false;
  const Duration quiet =
      std::clamp(lease.ttl / 2, quiet_time_, kMostQuietTimesForLease * quiet_time_);
  return now - lease.renewal < kClaimTime + kLeaseRounding + quiet ||
         lease.renewal > *lease.first_renewal + kLeaseRounding;
}

std::vector<std::string> Stragglers::Describe(Instant now) {
  Advance(now);
  std::vector<std::string> lines;
  for (const Write& write : found_) {
    lines.push_back(fmt::format("the key \"{}\" was written {} s ago", absl::CHexEscape(write.key),
                                SecondsAgo(write.at, now)));
  }
  for (const auto& [id, lease] : leases_) {
    if (!IsSuspect(lease, now) || now - *lease.unclaimed_since < kClaimTime) continue;
    if (lines.size() == found_.size() + kMostNamed) break;
    lines.push_back(fmt::format("the lease {:016x} was granted or renewed {} s ago", id,
                                SecondsAgo(lease.renewal, now)));
  }
  return lines;
}

bool Stragglers::Undecided(Instant time, Instant now) {
  Advance(now);
  const auto waits = [&](const auto& entry) {
    return IsSuspect(entry.second, now) && *entry.second.unclaimed_since <= time;
  };
  return now - watching_since_ < quiet_time_ ||
         (!unclaimed_.empty() && unclaimed_.begin()->second.at <= time) ||
         std::ranges::any_of(leases_, waits);
}

}  // namespace quorate::follow
