#include "member/replica/auditor.h"

#include <algorithm>

#include "member/base/log.h"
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

void Auditor::OnApplied() {
  const store::News& news = context_.store->news();
  if (news.digest_index == LogIndex{} || !context_.has_leader()) return;
  api::PeerMessage message;
  message.mutable_digest()->set_index(Raw(news.digest_index));
  message.mutable_digest()->set_digest(news.digest);
  if (context_.core.leader() == context_.self) return Receive(context_.self, message.digest());
  context_.Send(context_.core.leader(), message);
}

void Auditor::Receive(MemberId from, const api::PeerMessage::Digest& digest) {
  if (LogIndex{digest.index()} > mark_) {
    Judge();
    mark_ = LogIndex{digest.index()};
    judge_at_ = context_.now + context_.options.election_timeout;
  }
  if (LogIndex{digest.index()} == mark_) digests_[from] = digest.digest();
}

void Auditor::Tick() {
  if (context_.now >= judge_at_) Judge();
  const Duration interval = context_.options.hash_check_interval;
  const bool has_peers = context_.store->configuration().members_size() > 1;
  if (interval <= Duration::zero()) return;
  // The first mark is any member's: it has just read its state from disk, where it may have
  // changed.
  const bool just_started = next_mark_ == Instant();
  const bool its_turn = just_started || context_.core.leadership() != nullptr;
  if (context_.now < next_mark_) return;
  next_mark_ = context_.now + interval;
  if (!its_turn || !has_peers || context_.store->history().revision() == 1) return;
  api::Command command = OwnCommand();
  command.mutable_compare_digests();
  proposals_.Add(std::move(command), [](const auto&) {});
}

void Auditor::Judge() {
  const auto digests = std::exchange(digests_, {});
  for (const MemberId outlier : Outliers(digests, context_.store->configuration())) {
    LogError("members hold different data, raising CORRUPT member={:x} index={}", Raw(outlier),
             Raw(mark_));
    proposals_.Add(RaiseAlarm(etcdserverpb::CORRUPT, outlier), [](const auto&) {});
  }
}

}  // namespace quorate::replica
