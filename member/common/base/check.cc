#include "member/common/base/check.h"

#include <cstdlib>
#include <stdexcept>

#include "member/common/base/check_throws.h"
#include "member/common/base/log_output.h"

namespace quorate {

void FailCheck(const char* file, int line, const char* condition, const std::string& facts) {
  const std::string message =
      fmt::format("{}:{}: check failed: {}: {}", file, line, condition, facts);
  if (ThrowOnFailedCheck::IsActive()) throw std::logic_error(message);
  WriteLastWords(message + "\n");
  std::abort();
}

}  // namespace quorate
