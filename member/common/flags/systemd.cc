#include "member/common/flags/systemd.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "member/common/base/log.h"

namespace quorate::flags {
namespace {

// Returns an errno, or zero. This is the protocol of sd_notify(3). Linking libsystemd for it would
// add several libraries to the images, and to the proxy's memory.
int SendDatagram(std::string_view path, std::string_view message) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() > sizeof address.sun_path) return ENAMETOOLONG;
  path.copy(address.sun_path, path.size());
  // An address in the abstract namespace.
  if (path.starts_with('@')) address.sun_path[0] = '\0';

  const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (sender < 0) return errno;
  const ssize_t sent =
      sendto(sender, message.data(), message.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
  const int error = sent < 0 ? errno : 0;
  close(sender);
  return error;
}

}  // namespace

void NotifySystemdOfReadiness() {
  const char* path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr || *path == '\0') return;
  if (const int error = SendDatagram(path, "READY=1"); error != 0) {
    LogWarning("cannot notify systemd of readiness socket={} cause={}", path,
               std::generic_category().message(error));
  }
}

}  // namespace quorate::flags
