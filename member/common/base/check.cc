#include "member/common/base/check.h"

#include <cstdlib>
#include <stdexcept>

#include "member/common/base/check_throws.h"
#include "member/common/base/log_output.h"

namespace quorate {

void FailCheck(const char* file, int line, const char* condition, const std::string& details) {
  const std::string message =
      fmt::format("{}:{}: check failed: {}: {}", file, line, condition, details);
  if (ThrowOnFailedCheck::IsActive()) throw std::logic_error(message);
  WriteFatalMessage(message + "\n");
  std::abort();
}

}  // namespace quorate
