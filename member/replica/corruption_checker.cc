#include "member/replica/corruption_checker.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/raft/membership.h"

namespace quorate::replica {

std::vector<MemberId> Outliers(const std::map<MemberId, uint64_t>& digests,
                               const api::Configuration& configuration) {
  bool differ = false;
  for (const auto& candidate : digests) {
    const auto agrees = [&](MemberId id) {
      return digests.contains(id) && digests.at(id) == candidate.second;
    };
    std::vector<MemberId> others;
    for (const auto& [id, digest] : digests) {
      if (digest != candidate.second) others.push_back(id);
    }
    if (raft::HasMajority(configuration, agrees)) return others;
    differ |= !others.empty();
  }
  return differ ? std::vector{MemberId{}} : std::vector<MemberId>();
}

void CorruptionChecker::OnApplied() {
  if (health_.corrupt_alarm_applies()) {
    verified_ = false;
    retry_at_ = {};
  }
  const store::AppliedBatch& applied_batch = context_.store->applied_batch();
  if (applied_batch.digest_index == LogIndex{} || !context_.has_leader()) return;
  api::PeerMessage message;
  message.mutable_digest()->set_index(Raw(applied_batch.digest_index));
  message.mutable_digest()->set_digest(applied_batch.digest);
  Receive(context_.self, message.digest());
  if (context_.core.leader() != context_.self) {
    return context_.Send(context_.core.leader(), message);
  }
  // A follower of format 1 would raise alarms from the leader's digest.
  if (context_.store->format() < 2) return;
  for (const api::Member& member : context_.store->configuration().members()) {
    if (MemberId{member.id()} != context_.self) context_.Send(MemberId{member.id()}, message);
  }
}

void CorruptionChecker::Receive(MemberId from, const api::PeerMessage::Digest& digest) {
  if (LogIndex{digest.index()} > check_index_) {
    CompareDigests(/*waited=*/false);
    digests_.clear();
    collecting_in_ = context_.core.leadership() != nullptr ? context_.core.term() : Term{};
    check_index_ = LogIndex{digest.index()};
    compare_at_ = context_.now + context_.options.election_timeout;
  }
  if (LogIndex{digest.index()} != check_index_) return;
  digests_[from] = digest.digest();
  const auto own = digests_.find(context_.self);
  if (own == digests_.end()) return;
  verified_ |= std::ranges::any_of(digests_, [&](const auto& other) {
    return other.first != context_.self && other.second == own->second;
  });
}

bool CorruptionChecker::IsComparable() const {
  const store::Store& store = *context_.store;
  return context_.options.hash_check_interval > Duration::zero() &&
         store.history().revision() > 1 && store.configuration().members_size() > 1;
}

void CorruptionChecker::Advance() {
  if (!digests_.empty() && context_.now >= compare_at_) CompareDigests(/*waited=*/true);
  const auto is_self = [this](MemberId id) { return id == context_.self; };
  verified_ = verified_ || !IsComparable() || context_.store->format() < 2 ||
              raft::HasMajority(context_.store->configuration(), is_self);
  const bool asking = !verified_ && !health_.corrupt_alarm_applies();
  if (proposing_ || context_.now < (asking ? retry_at_ : next_check_)) return;

  // Every member proposes a check when it starts, because its state may have changed on disk.
  const bool first = next_check_ == Instant();
  next_check_ = context_.now + context_.options.hash_check_interval;
  if (IsComparable() && (first || asking || context_.core.leadership() != nullptr)) ProposeCheck();
}

void CorruptionChecker::ProposeCheck() {
  api::Command command = OwnCommand();
  command.mutable_compare_digests();
  proposing_ = true;
  proposals_.Add(std::move(command), [this](const auto& result) {
    proposing_ = false;
    retry_at_ = context_.now + (result.ok() ? 2 * context_.options.election_timeout
                                            : context_.options.tick_interval());
  });
}

void CorruptionChecker::CompareDigests(bool waited) {
  // A follower has only its own digest and the leader's, and may reach the check entry late.
  if (collecting_in_ != context_.core.term() || context_.core.leadership() == nullptr) return;
  const auto digests = std::exchange(digests_, {});
  const api::Configuration& configuration = context_.store->configuration();
  const bool complete = waited || std::ssize(digests) >= configuration.members_size();
  for (const MemberId outlier : Outliers(digests, configuration)) {
    if (outlier == MemberId{} && !complete) continue;
    LogError("members hold different data, raising CORRUPT member={:x} index={}", Raw(outlier),
             Raw(check_index_));
    proposals_.Add(RaiseAlarm(etcdserverpb::CORRUPT, outlier), [](const auto&) {});
  }
}

}  // namespace quorate::replica
