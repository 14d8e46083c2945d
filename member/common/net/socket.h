#pragma once

#include <sys/types.h>

#include <utility>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "member/common/net/address.h"
#include "member/common/net/url.h"

namespace quorate::net {

// The timeout for connecting to a member. It allows for one lost SYN, and is short because the
// address may no longer be in use.
inline constexpr Duration kDialTimeout = std::chrono::seconds(3);

// Owns a TCP or Unix socket that never blocks.
class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept { *this = std::move(other); }
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  // Reserves the port of `url`, whose host is an IP address or localhost. Connections are refused
  // until Listen. 0.0.0.0 and :: both accept IPv4 and, where the machine has it, IPv6.
  //
  // For a Unix URL it creates the file, with the mode that the umask leaves, and the destructor
  // removes it. It replaces only a socket that no process has bound.
  static absl::StatusOr<Socket> Bind(const Url& url);
  absl::Status Listen() const;

  // Begins to connect. A failure may show only at the first read or write.
  static absl::StatusOr<Socket> Dial(const Address& address);

  // Another descriptor for the same socket.
  absl::StatusOr<Socket> Duplicate() const;

  // Sends small writes at once, and notices a peer that vanished while the connection was idle.
  void TuneForRequests() const;

  int descriptor() const { return descriptor_; }
  Address local_address() const;

 private:
  static absl::StatusOr<Socket> BindFile(const Url& url);

  int descriptor_ = -1;
  // The file that Bind created, or zero.
  ino_t file_ = 0;
};

// The error in errno, as "`action`: cause".
absl::Status SocketError(std::string_view action);

}  // namespace quorate::net
