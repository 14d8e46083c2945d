#pragma once

namespace quorate {

// Gives the system back the memory that has been freed and that the allocator still holds. That
// takes some milliseconds for each 100 MiB. Any thread may call it.
void ReleaseFreedMemory();

}  // namespace quorate
