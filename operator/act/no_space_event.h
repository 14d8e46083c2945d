#pragma once

#include <optional>

#include "operator/io/member_client.h"
#include "operator/model/step.h"

namespace quorate::act {

// Makes one Event for each NOSPACE alarm, which says what has filled the cluster.
class NoSpaceEvent {
 public:
  explicit NoSpaceEvent(const io::MemberClient& members) : members_(members) {}

  // Asks `leader` for its usage if the alarm is new. `leader` is empty if there is none.
  std::optional<model::Event> After(const model::Observed& observed, const std::string& leader);

 private:
  const io::MemberClient& members_;
  bool alarmed_ = false;
};

}  // namespace quorate::act
