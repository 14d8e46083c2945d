#include "member/common/net/socket.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace quorate::net {
namespace {

constexpr int kKeepAliveSeconds = 30;
constexpr int kKeepAliveProbes = 4;

absl::StatusOr<Socket> Open(int family, int type = SOCK_STREAM) {
  const int descriptor = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return SocketError("cannot open a socket");
  return Socket(descriptor);
}

void SetOption(const Socket& socket, int level, int option, int value) {
  setsockopt(socket.descriptor(), level, option, &value, sizeof value);
}

absl::StatusOr<Address> AddressToBind(const Url& url) {
  if (url.host == "localhost") return Address::Parse("127.0.0.1", url.port);
  if (url.host == "0.0.0.0" || url.host == "::") {
    return Address::Parse(Open(AF_INET6).ok() ? "::" : "0.0.0.0", url.port);
  }
  absl::StatusOr<Address> address = Address::Parse(url.host, url.port);
  if (address.ok()) return address;
  return absl::InvalidArgumentError(
      fmt::format("cannot listen on {}: the host must be an IP address or localhost; 0.0.0.0 means "
                  "all addresses",
                  url.text));
}

// Zero if there is no socket at `path`.
ino_t SocketFileAt(const std::string& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

absl::Status RemoveStaleSocket(const Address& address, const std::string& action) {
  const auto refuse = [&action](std::string_view cause) {
    return absl::UnavailableError(fmt::format("{}: {}", action, cause));
  };
  if (SocketFileAt(address.path()) == 0) {
    return refuse("the file exists and is not a socket; move it, or choose another path");
  }
  // A member that is starting has bound its socket but does not listen yet, so it would refuse a
  // stream as a dead one does. A datagram is refused only if nothing is bound.
  QUORATE_ASSIGN_OR_RETURN(const Socket probe, Open(AF_UNIX, SOCK_DGRAM));
  if (connect(probe.descriptor(), address.get(), address.size()) == 0 || errno == EPROTOTYPE) {
    return refuse("the socket is in use; stop the process that has it, or choose another path");
  }
  if (errno != ECONNREFUSED || unlink(address.path().c_str()) != 0) return SocketError(action);
  return absl::OkStatus();
}

}  // namespace

absl::Status SocketError(std::string_view action) {
  return absl::UnavailableError(
      fmt::format("{}: {}", action, std::generic_category().message(errno)));
}

Socket& Socket::operator=(Socket&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(file_, other.file_);
  return *this;
}

Socket::~Socket() {
  if (file_ != 0) {
    // Someone may have put another file in its place.
    const std::string path = local_address().path();
    if (SocketFileAt(path) == file_) unlink(path.c_str());
  }
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<Socket> Socket::BindFile(const Url& url) {
  QUORATE_ASSIGN_OR_RETURN(const Address address, Address::OfSocketFile(url.socket_path));
  QUORATE_ASSIGN_OR_RETURN(Socket socket, Open(AF_UNIX));
  const std::string action = fmt::format("cannot listen on {}", url.text);
  const auto binds = [&] { return bind(socket.descriptor(), address.get(), address.size()) == 0; };
  if (!binds()) {
    if (errno != EADDRINUSE) return SocketError(action);
    QUORATE_RETURN_IF_ERROR(RemoveStaleSocket(address, action));
    if (!binds()) return SocketError(action);
  }
  socket.file_ = SocketFileAt(url.socket_path);
  return socket;
}

absl::StatusOr<Socket> Socket::Bind(const Url& url) {
  if (url.is_unix()) return BindFile(url);
  QUORATE_ASSIGN_OR_RETURN(const Address address, AddressToBind(url));
  QUORATE_ASSIGN_OR_RETURN(Socket socket, Open(address.family()));
  if (address.family() == AF_INET6) SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // SO_REUSEADDR gets past the lingering connections of an earlier process. It is only the second
  // attempt, because it also lets other processes bind the port until we listen.
  if (bind(socket.descriptor(), address.get(), address.size()) == 0) return socket;
  SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(socket.descriptor(), address.get(), address.size()) != 0) {
    const std::string cause = std::generic_category().message(errno);
    return absl::UnavailableError(
        fmt::format("cannot listen on {}: {}; choose a free port on an address of this machine",
                    url.text, cause));
  }
  return socket;
}

absl::Status Socket::Listen() const {
  // Connections inherit the option, and must have it to let the next process bind while they
  // linger.
  SetOption(*this, SOL_SOCKET, SO_REUSEADDR, 1);
  const std::string action = fmt::format("cannot listen on {}", local_address().ToString());
  return listen(descriptor_, SOMAXCONN) == 0 ? absl::OkStatus() : SocketError(action);
}

absl::StatusOr<Socket> Socket::Dial(const Address& address) {
  QUORATE_ASSIGN_OR_RETURN(Socket socket, Open(address.family()));
  if (connect(socket.descriptor(), address.get(), address.size()) != 0 && errno != EINPROGRESS) {
    return SocketError("cannot connect");
  }
  return socket;
}

absl::StatusOr<Socket> Socket::Duplicate() const {
  const int descriptor = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return SocketError("cannot duplicate a socket");
  return Socket(descriptor);
}

void Socket::TuneForRequests() const {
  SetOption(*this, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(*this, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(*this, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  SetOption(*this, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveSeconds);
  SetOption(*this, IPPROTO_TCP, TCP_KEEPCNT, kKeepAliveProbes);
}

Address Socket::local_address() const {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  getsockname(descriptor_, address, &size);
  return {address, size};
}

}  // namespace quorate::net
