// Commands that a member proposes for itself, not for a client.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/ids.h"

namespace quorate::replica {

inline api::Caller OwnCaller() {
  api::Caller caller;
  caller.set_trusted(true);
  return caller;
}

inline api::Command OwnCommand() {
  api::Command command;
  *command.mutable_caller() = OwnCaller();
  return command;
}

inline api::Command RaiseAlarm(etcdserverpb::AlarmType type, MemberId member) {
  api::Command command = OwnCommand();
  command.mutable_alarm()->set_action(etcdserverpb::AlarmRequest::ACTIVATE);
  command.mutable_alarm()->set_alarm(type);
  command.mutable_alarm()->set_memberid(Raw(member));
  return command;
}

}  // namespace quorate::replica
