#pragma once

namespace quorate::flags {

// Tells systemd that the program is ready, if it was started by a unit with Type=notify. A failure
// is only logged: the program works all the same.
void NotifySystemdOfReadiness();

}  // namespace quorate::flags
