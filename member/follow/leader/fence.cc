#include "member/follow/leader/fence.h"

#include <algorithm>

namespace quorate::follow {
namespace {

namespace pb = etcdserverpb;
using admin::v1::DemoteResponse;

constexpr char kAlarmPath[] = "/etcdserverpb.Maintenance/Alarm";

Fetch<DemoteResponse> SendDemote(Leading& leading, const SourceFence& fence, bool undo) {
  admin::v1::DemoteRequest request;
  request.set_standby_id(Raw(leading.context.cluster()));
  request.set_generation(fence.generation());
  request.set_undo(undo);
  return leading.source->Call<DemoteResponse>(kDemotePath, request);
}

}  // namespace

Fetch<std::vector<uint64_t>> ListCorruptAlarms(SourceClient& source) {
  QUORATE_AWAIT_VALUE_OR_RETURN(const pb::AlarmResponse listed,
                                source.Call<pb::AlarmResponse>(kAlarmPath, pb::AlarmRequest()));
  std::vector<uint64_t> members;
  for (const pb::AlarmMember& alarm : listed.alarms()) {
    if (alarm.alarm() == pb::CORRUPT) members.push_back(alarm.memberid());
  }
  co_return members;
}

Step SetCorruptAlarm(SourceClient& source, uint64_t member, bool on) {
  pb::AlarmRequest request;
  request.set_action(on ? pb::AlarmRequest::ACTIVATE : pb::AlarmRequest::DEACTIVATE);
  request.set_alarm(pb::CORRUPT);
  request.set_memberid(member);
  return StatusOf(source.Call<pb::AlarmResponse>(kAlarmPath, request));
}

absl::Status CheckNoOtherAlarm(const std::vector<uint64_t>& alarms, uint64_t own) {
  const auto other =
      std::ranges::find_if(alarms, [own](uint64_t member) { return own == 0 || member != own; });
  if (other == alarms.end()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("the source has a CORRUPT alarm for member {:x}, so it is corrupt, or another "
                  "standby has fenced it",
                  *other));
}

Fetch<SourceEnd> RaiseFence(Leading& leading, Mirror& mirror, SourceFence fence) {
  SourceEnd end;
  if (fence.alarm() == 0) {
    QUORATE_AWAIT_VALUE_OR_RETURN(const DemoteResponse demoted,
                                  SendDemote(leading, fence, /*undo=*/false));
    end.revision = demoted.revision();
    end.compacted = demoted.compact_revision();
    end.leases.insert(demoted.leases().begin(), demoted.leases().end());
    co_return end;
  }
  SourceClient& source = *leading.source;
  QUORATE_AWAIT_OR_RETURN(SetCorruptAlarm(source, fence.alarm(), /*on=*/true));
  Fetch<pb::ResponseHeader> reading = source.ReadHeader();
  Fetch<std::vector<uint64_t>> listing = ListCorruptAlarms(source);
  QUORATE_AWAIT_VALUE_OR_RETURN(end.leases, mirror.ReadLeases(/*all=*/false));
  QUORATE_AWAIT_VALUE_OR_RETURN(const pb::ResponseHeader header, std::move(reading));
  end.revision = header.revision();
  // Of two standbys that fence at once, at least one sees the other here.
  QUORATE_AWAIT_VALUE_OR_RETURN(const std::vector<uint64_t> alarms, std::move(listing));
  QUORATE_CO_RETURN_IF_ERROR(CheckNoOtherAlarm(alarms, fence.alarm()));
  if (alarms.empty())
    co_return absl::FailedPreconditionError(
        "someone has disarmed the alarm that fences the source");
  co_return end;
}

Step LiftFence(Leading& leading, SourceFence fence) {
  if (fence.alarm() != 0) return SetCorruptAlarm(*leading.source, fence.alarm(), /*on=*/false);
  return StatusOf(SendDemote(leading, fence, /*undo=*/true));
}

}  // namespace quorate::follow
