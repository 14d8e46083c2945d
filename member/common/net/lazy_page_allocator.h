#pragma once

#include <nghttp2/nghttp2.h>

namespace quorate::net {

// Like malloc, but the pages of a new buffer use no memory until they are written to. nghttp2 gives
// each session 16 KiB for outgoing frames, and small calls use only the first few bytes.
nghttp2_mem* LazyPageAllocator();

}  // namespace quorate::net
