#pragma once

#include "tests/fakes/machines/machine.h"

namespace quorate::machines {

// What a disk that lies does to the end of the log's last segment. The machine must be off.

// The bytes of that segment that hold frames.
size_t LogTailBytes(Machine& machine);

// Loses all but the first `kept` of them, by cutting the file short or by zeroing whole sectors.
// A log of one segment keeps its first frame, without which it is plainly damaged.
void LoseLogTail(Machine& machine, size_t kept, bool zeroed);

}  // namespace quorate::machines
