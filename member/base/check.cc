#include "member/base/check.h"

#include <cstdio>
#include <cstdlib>

namespace quorate {

void FailCheck(const char* file, int line, const char* condition, const std::string& facts) {
  fmt::print(stderr, "{}:{}: check failed: {}: {}\n", file, line, condition, facts);
  std::abort();
}

}  // namespace quorate
