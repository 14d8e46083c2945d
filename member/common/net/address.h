#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::net {

class EventLoop;

// An IPv4 or IPv6 address with a port.
class Address {
 public:
  Address() = default;
  Address(const sockaddr* address, socklen_t size);

  // Accepts only a numeric address, and so never blocks.
  static absl::StatusOr<Address> Parse(const std::string& ip, uint16_t port);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return get()->sa_family; }

  // An IPv4 address reads the same whether or not it came through an IPv6 socket.
  std::string ip() const;
  uint16_t port() const { return ntohs(storage_.sin6_port); }
  std::string ToString() const;

  bool operator==(const Address& other) const { return ToString() == other.ToString(); }

 private:
  // Large enough for both families, which keep the port in the same place.
  sockaddr_in6 storage_{};
  socklen_t size_ = 0;
};

// HOST:PORT, with an IPv6 address in brackets.
std::string HostAndPort(const std::string& host, int64_t port);

// Looks up the addresses of `host`, of which there is at least one. A slow lookup does not block
// the loop, other lookups, or the exit of the process. `reply` is called later, on the loop, and
// must be safe to destroy on another thread.
void Resolve(EventLoop& loop, const std::string& host, uint16_t port,
             Reply<std::vector<Address>> reply);

}  // namespace quorate::net
