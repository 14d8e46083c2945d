#include "tests/fuzz/wire.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

namespace quorate::fuzz {
namespace {

// More turns of the loop than any input needs to produce its output.
constexpr int kTurnsToSettle = 8;

net::Socket UnixSocket() { return net::Socket(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)); }

}  // namespace

Wire::Wire() : listening_(UnixSocket()), far_(UnixSocket()) {
  sockaddr_un name{.sun_family = AF_UNIX};
  auto* address = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  // Given no name, the kernel picks an unused one.
  const bool connected = bind(listening_.descriptor(), address, sizeof name.sun_family) == 0 &&
                         listening_.Listen().ok() &&
                         getsockname(listening_.descriptor(), address, &size) == 0 &&
                         connect(far_.descriptor(), address, size) == 0;
  if (!connected) Must(net::SocketError("cannot make a connection"));
}

net::Socket Wire::Accepted() {
  return net::Socket(accept4(listening_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK));
}

void Wire::Send(const Parts& pieces) {
  Turn(pieces, 0, 0);
  loop_.Run();
}

void Wire::Turn(const Parts& pieces, size_t next, int idle_turns) {
  idle_turns = next <= pieces.size() && Receive() ? 0 : idle_turns + 1;
  if (idle_turns == kTurnsToSettle) {
    if (next > pieces.size()) return loop_.Stop();
    if (next == pieces.size()) {
      far_ = net::Socket();
    } else {
      send(far_.descriptor(), pieces[next].data(), pieces[next].size(), MSG_NOSIGNAL);
    }
    ++next;
    idle_turns = 0;
  }
  loop_.Defer([=, this, &pieces] { Turn(pieces, next, idle_turns); });
}

bool Wire::Receive() {
  static char buffer[64 << 10];
  const ssize_t size = recv(far_.descriptor(), buffer, sizeof buffer, 0);
  if (size > 0) received_.append(buffer, size);
  if (size == 0 || (size < 0 && errno != EAGAIN)) closed_by_peer_ = true;
  return size > 0;
}

}  // namespace quorate::fuzz
