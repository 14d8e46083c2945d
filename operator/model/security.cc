#include "operator/model/security.h"

#include <fmt/core.h>

#include <array>

#include "member/common/base/ids.h"

namespace quorate::model {

std::string Phrase(const Rotate& step) {
  constexpr std::array kPhrases = {"introduce a new {}",
                                   "record that the change of {} has reached all members",
                                   "switch to the new {}", "stop trusting the old {}"};
  return fmt::format(fmt::runtime(kPhrases.at(Raw(step.move))), Name(step.trust_root));
}

std::string Phrase(const RefreshPod& step) { return "refresh the certificates of " + step.name; }

std::string Phrase(const NewRootPassword&) { return "generate a new password for root"; }

std::string_view Name(TrustRoot trust_root) {
  constexpr std::array kNames = {"peer CA", "client CA", "server certificate"};
  return kNames.at(Raw(trust_root));
}

}  // namespace quorate::model
