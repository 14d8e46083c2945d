#include "member/common/base/check.h"

#include <cstdlib>

#include "member/common/base/log_output.h"

namespace quorate {

void FailCheck(const char* file, int line, const char* condition, const std::string& details) {
  WriteFatalMessage(fmt::format("{}:{}: check failed: {}: {}\n", file, line, condition, details));
  std::abort();
}

}  // namespace quorate
