#include "member/common/base/random.h"

#include <openssl/rand.h>

#include "member/common/base/check.h"

namespace quorate {

uint64_t SystemRandom::Next() {
  uint64_t value = 0;
  while (value == 0) {
    const int status = RAND_bytes(reinterpret_cast<unsigned char*>(&value), sizeof value);
    QUORATE_CHECK(status == 1, "OpenSSL cannot generate random bytes");
  }
  return value;
}

}  // namespace quorate
