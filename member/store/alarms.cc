#include "member/store/alarms.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/store/tables.h"
#include "member/store/validate.h"

namespace quorate::store {
namespace {

namespace pb = etcdserverpb;

pb::AlarmMember Alarm(pb::AlarmType type, uint64_t member) {
  pb::AlarmMember alarm;
  alarm.set_alarm(type);
  alarm.set_memberid(member);
  return alarm;
}

bool TouchesKeys(const api::Command& command) {
  return command.has_put() || command.has_delete_range() || command.has_txn() ||
         command.has_compact() || command.has_lease_grant() || command.has_lease_revoke() ||
         !command.lease_decisions().expired().empty() || command.follow().has_changes();
}

}  // namespace

std::vector<pb::AlarmMember> Alarms::List(pb::AlarmType type) const {
  std::vector<pb::AlarmMember> alarms;
  for (const auto& [raised, member] : raised_) {
    if (type == pb::NONE || type == raised) alarms.push_back(Alarm(raised, member));
  }
  return alarms;
}

bool Alarms::Has(pb::AlarmType type) const {
  return std::ranges::any_of(raised_, [&](const auto& alarm) { return alarm.first == type; });
}

absl::Status Alarms::Admit(const api::Command& command) const {
  if (Has(pb::CORRUPT) && TouchesKeys(command)) return errors::Corrupt();
  if (Has(pb::NOSPACE) && Cost(command) > 0) return errors::NoSpace();
  return absl::OkStatus();
}

void Alarms::Apply(const pb::AlarmRequest& request, pb::AlarmResponse* response) {
  const pb::AlarmMember alarm = Alarm(request.alarm(), request.memberid());
  const std::pair key(request.alarm(), request.memberid());
  if (request.action() == pb::AlarmRequest::ACTIVATE && request.alarm() != pb::NONE) {
    Raise(request.alarm(), request.memberid());
  } else if (request.action() == pb::AlarmRequest::DEACTIVATE && raised_.erase(key) > 0) {
    Erase(batch_, Table::kAlarms, alarm.SerializeAsString());
  } else {
    return;
  }
  if (response != nullptr) *response->add_alarms() = alarm;
}

void Alarms::Raise(pb::AlarmType type, uint64_t member) {
  raised_.emplace(type, member);
  batch_.push_back({RecordKey(Table::kAlarms, Alarm(type, member).SerializeAsString()), ""});
}

absl::Status Alarms::Load(std::string_view name) {
  pb::AlarmMember alarm;
  QUORATE_RETURN_IF_ERROR(Parse(name, alarm));
  raised_.emplace(alarm.alarm(), alarm.memberid());
  return absl::OkStatus();
}

}  // namespace quorate::store
