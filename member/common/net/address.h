#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <string>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/net/url.h"
#include "member/common/net/url_comparison.h"

namespace quorate::net {

class EventLoop;

// An IPv4 or IPv6 address with a port, or the path of a Unix socket.
class Address {
 public:
  Address() = default;
  Address(const sockaddr* address, socklen_t size);

  // Accepts only a numeric address, and so never blocks.
  static absl::StatusOr<Address> Parse(const std::string& ip, uint16_t port);
  static absl::StatusOr<Address> OfSocketFile(const std::string& path);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return get()->sa_family; }

  // An IPv4 address reads the same whether or not it came through an IPv6 socket. A Unix socket has
  // neither of these two.
  std::string ip() const;
  uint16_t port() const { return family() == AF_UNIX ? 0 : ntohs(storage_.ip.sin6_port); }
  // Empty unless this is a Unix socket that listens.
  std::string path() const;
  std::string ToString() const;

  bool operator==(const Address& other) const { return ToString() == other.ToString(); }

 private:
  union {
    sockaddr_un local;
    // Large enough for both IP families, which keep the port in the same place.
    sockaddr_in6 ip;
  } storage_{};
  socklen_t size_ = 0;
};

// Finds the addresses at which to dial `url`, of which there is at least one. A slow lookup does
// not block the loop, other lookups, or the exit of the process. `reply` is called later, on the
// loop, and must be safe to destroy on another thread.
void Resolve(EventLoop& loop, const Url& url, Reply<std::vector<Address>> reply);

// Asks the system's resolver, and blocks.
HostAddresses LookUpNames(const std::set<std::string>& names);

}  // namespace quorate::net
