#pragma once

#include <set>
#include <utility>
#include <vector>

#include "member/common/api/command.pb.h"
#include "member/common/base/ids.h"
#include "member/engine/engine.h"

namespace quorate::store {

// The alarms that are raised. One member's alarm restricts the whole cluster until it is disarmed.
class Alarms {
 public:
  // Changes are added to `batch`.
  explicit Alarms(engine::Batch& batch) : batch_(batch) {}

  // The alarms of one type, or all alarms for NONE.
  std::vector<etcdserverpb::AlarmMember> List(
      etcdserverpb::AlarmType type = etcdserverpb::NONE) const;
  bool Has(etcdserverpb::AlarmType type) const;
  bool Names(etcdserverpb::AlarmType type, MemberId member) const {
    return raised_.contains({type, Raw(member)});
  }

  // Rejects commands that add data under NOSPACE, and commands that touch keys under CORRUPT.
  absl::Status Admit(const api::Command& command) const;

  // Raises or disarms an alarm. `response` may be null.
  void Apply(const etcdserverpb::AlarmRequest& request, etcdserverpb::AlarmResponse* response);
  void Raise(etcdserverpb::AlarmType type, uint64_t member);
  absl::Status Load(std::string_view name);

 private:
  engine::Batch& batch_;
  std::set<std::pair<etcdserverpb::AlarmType, uint64_t>> raised_;
};

}  // namespace quorate::store
