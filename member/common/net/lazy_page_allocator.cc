#include "member/common/net/lazy_page_allocator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

namespace quorate::net {
namespace {

// nghttp2 makes its buffers with realloc.
void* ReallocateLazily(void* old, size_t size, void* /*context*/) {
  static const size_t kPage = sysconf(_SC_PAGESIZE);
  if (old != nullptr) return std::realloc(old, size);
  void* const block = std::malloc(size);
  void* first_page = block;
  if (block != nullptr && std::align(kPage, kPage, first_page, size) != nullptr) {
    madvise(first_page, size - size % kPage, MADV_DONTNEED);
  }
  return block;
}

}  // namespace

nghttp2_mem* LazyPageAllocator() {
  static nghttp2_mem allocator{
      .malloc = [](size_t size, void*) { return std::malloc(size); },
      .free = [](void* block, void*) { std::free(block); },
      .calloc = [](size_t count, size_t size, void*) { return std::calloc(count, size); },
      .realloc = ReallocateLazily};
  return &allocator;
}

}  // namespace quorate::net
