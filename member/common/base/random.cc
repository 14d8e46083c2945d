#include "member/common/base/random.h"

#include <openssl/rand.h>

#include <array>
#include <utility>

#include "member/common/base/check.h"

namespace quorate {

uint64_t SystemRandom::Next() {
  // A call to OpenSSL costs about as much for all these numbers as for one.
  thread_local std::array<uint64_t, 32> numbers;
  thread_local size_t left = 0;
  uint64_t value = 0;
  while (value == 0) {
    if (left == 0) {
      const int status =
          RAND_bytes(reinterpret_cast<unsigned char*>(numbers.data()), sizeof numbers);
      QUORATE_CHECK(status == 1, "OpenSSL cannot generate random bytes");
      left = numbers.size();
    }
    value = std::exchange(numbers[--left], 0);
  }
  return value;
}

}  // namespace quorate
