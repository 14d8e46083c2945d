#include "operator/model/accounts.h"

#include <fmt/core.h>

#include <array>

#include "member/common/base/ids.h"
#include "member/common/base/quote.h"

namespace quorate::model {

KeySpan PrefixSpan(const std::string& prefix) {
  if (prefix.empty()) return {std::string(1, '\0'), std::string(1, '\0')};
  KeySpan span{prefix, prefix};
  // UTF-8 has no byte 0xff, so nothing carries over.
  ++span.end.back();
  return span;
}

std::string Phrase(const ChangeAccounts& step) {
  constexpr std::array kPhrases = {"add user {0}",
                                   "set the password of {0}",
                                   "delete user {0}",
                                   "grant the role {1} to user {0}",
                                   "revoke the role {1} from user {0}",
                                   "add role {1}",
                                   "delete role {1}",
                                   "grant {2} to role {1}",
                                   "revoke {2} from role {1}",
                                   "turn auth on",
                                   "turn auth off"};
  return fmt::format(fmt::runtime(kPhrases.at(Raw(step.verb))), Quoted(step.user),
                     Quoted(step.role), Quoted(step.keys.key));
}

}  // namespace quorate::model
