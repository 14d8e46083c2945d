#include "member/common/base/heap.h"

#include <malloc.h>

#include <cstddef>

// jemalloc's control function. It is null in a program that uses another allocator.
extern "C" [[gnu::weak]] int mallctl(const char* name, void* old_value, size_t* old_size,
                                     void* new_value, size_t new_size);

namespace quorate {

void ReleaseFreedMemory() {
  if (mallctl == nullptr) {
    malloc_trim(0);
    return;
  }
  // 4096 is MALLCTL_ARENAS_ALL.
  mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0);
}

}  // namespace quorate
