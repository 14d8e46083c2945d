#include "operator/model/request.h"

#include <array>

namespace quorate::model {

std::string_view Name(RequestType type) {
  constexpr std::array kNames = {"RecoverQuorum", "Restore",  "ReplaceMember",      "MoveLeader",
                                 "Restart",       "RotateCA", "RotateRootPassword", "Promote"};
  return kNames.at(Raw(type));
}

std::string_view Name(Outcome outcome) {
  constexpr std::array kNames = {"Running", "Succeeded", "Refused", "Failed"};
  return kNames.at(Raw(outcome));
}

}  // namespace quorate::model
