#pragma once

#include "tests/fakes/machines/machine.h"

namespace quorate::machines {

// Simulates a disk that loses synced writes at the end of the WAL. The machine must be off.

// The bytes of the last segment that hold frames.
size_t LogTailBytes(Machine& machine);

// Loses all but the first `kept` of those bytes, by truncating the file or by zeroing sectors. A
// WAL of one segment keeps its first frame, without which the damage would be obvious.
void LoseLogTail(Machine& machine, size_t kept, bool zeroed);

}  // namespace quorate::machines
