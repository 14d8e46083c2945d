#pragma once

namespace quorate {

// Returns freed memory that the allocator still holds to the operating system. That takes some
// milliseconds for each 100 MiB. Any thread may call it.
void ReleaseFreedMemory();

}  // namespace quorate
