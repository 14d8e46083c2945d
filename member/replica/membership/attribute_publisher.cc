#include "member/replica/membership/attribute_publisher.h"

#include <algorithm>
#include <utility>

#include "member/raft/membership.h"
#include "member/replica/leader/format_upgrader.h"
#include "member/replica/own_commands.h"
#include "member/replica/replica.h"

namespace quorate::replica {

void AttributePublisher::Advance(bool allowed) {
  if (!busy_) CatchUp();
  if (ready_ && allowed && !std::exchange(serving_, true)) on_serving_();
}

void AttributePublisher::CatchUp() {
  if (replica_.core().leader() == MemberId{}) return;
  busy_ = true;
  replica_.ReadIndex([this](const absl::Status& status) {
    const api::Member* recorded = raft::FindMember(replica_.store().configuration(), replica_.id());
    if (!status.ok() || recorded == nullptr) return RetryLater();
    if (!IsUpToDate(*recorded)) return Publish();
    ready_ = true;
  });
}

bool AttributePublisher::IsUpToDate(const api::Member& recorded) const {
  const Options& options = replica_.options();
  return Incarnation{recorded.incarnation()} == incarnation_ && recorded.name() == options.name &&
         FormatOf(recorded) == options.format &&
         std::ranges::equal(recorded.client_urls(), options.client_urls);
}

void AttributePublisher::Publish() {
  const Options& options = replica_.options();
  api::MembershipChange change;
  api::Member& member = *change.mutable_announce();
  member.set_id(Raw(replica_.id()));
  member.set_incarnation(Raw(incarnation_));
  member.set_name(options.name);
  member.set_format(options.format);
  member.mutable_client_urls()->Add(options.client_urls.begin(), options.client_urls.end());
  replica_.ChangeMembership(OwnCaller(), std::move(change), [this](const auto& outcome) {
    if (!outcome.ok() || !outcome->has_applied()) return RetryLater();
    busy_ = false;
  });
}

void AttributePublisher::RetryLater() {
  replica_.environment().executor.After(replica_.options().heartbeat_interval,
                                        [this] { busy_ = false; });
}

}  // namespace quorate::replica
