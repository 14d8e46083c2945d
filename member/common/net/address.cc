#include "member/common/net/address.h"

#include <absl/strings/strip.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "member/common/base/quote.h"
#include "member/common/net/event_loop.h"

namespace quorate::net {
namespace {

using Addresses = absl::StatusOr<std::vector<Address>>;

Addresses LookUp(const std::string& host, uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    const bool certain = error == EAI_NONAME || error == EAI_NODATA;
    return absl::Status(certain ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
                        fmt::format("cannot resolve {}: {}", host, gai_strerror(error)));
  }
  std::vector<Address> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    addresses.emplace_back(each->ai_addr, each->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
}

Addresses SocketFileAddresses(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const Address address, Address::OfSocketFile(path));
  return std::vector{address};
}

}  // namespace

Address::Address(const sockaddr* address, socklen_t size)
    : size_(std::min<socklen_t>(size, sizeof storage_)) {
  std::memcpy(&storage_, address, size_);
}

absl::StatusOr<Address> Address::Parse(const std::string& ip, uint16_t port) {
  const Addresses found = LookUp(ip, port, AI_NUMERICHOST);
  // The lookup stops at a zero byte, and would let anything after it through.
  if (!found.ok() || ip.find('\0') != std::string::npos)
    return absl::InvalidArgumentError(fmt::format("{} is not an IP address", Quoted(ip)));
  return found->front();
}

absl::StatusOr<Address> Address::OfSocketFile(const std::string& path) {
  sockaddr_un local{.sun_family = AF_UNIX};
  if (path.size() >= sizeof local.sun_path) {
    return absl::InvalidArgumentError(
        fmt::format("the socket's path {} is over {} bytes; choose a shorter one", Quoted(path),
                    sizeof local.sun_path - 1));
  }
  path.copy(local.sun_path, path.size());
  return Address(reinterpret_cast<const sockaddr*>(&local), sizeof local);
}

std::string Address::path() const {
  if (family() != AF_UNIX) return "";
  return {storage_.local.sun_path,
          strnlen(storage_.local.sun_path, sizeof storage_.local.sun_path)};
}

std::string Address::ip() const {
  if (family() == AF_UNIX) return "";
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(get(), size_, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return std::string(absl::StripPrefix(text.data(), "::ffff:"));
}

std::string Address::ToString() const {
  // A client chooses its own path, if it has one.
  return family() == AF_UNIX ? "unix:" + Quoted(path()) : HostAndPort(ip(), port());
}

void Resolve(EventLoop& loop, const Url& url, Reply<std::vector<Address>> reply) {
  // As in Go, no host means this machine.
  const std::string host = url.host.empty() ? "localhost" : url.host;
  auto result = std::make_shared<Addresses>(url.is_unix() ? SocketFileAddresses(url.socket_path)
                                                          : LookUp(host, url.port, AI_NUMERICHOST));
  Task done = [result, reply = std::move(reply)]() mutable {
    if (!result->ok()) return reply(absl::UnavailableError(result->status().message()));
    reply(std::move(*result));
  };
  if (result->ok() || url.is_unix()) return loop.Defer(std::move(done));
  loop.OffloadDetached([result, host, port = url.port] { *result = LookUp(host, port, 0); },
                       std::move(done));
}

HostAddresses LookUpNames(const std::set<std::string>& names) {
  HostAddresses resolved;
  for (const std::string& name : names) {
    const Addresses found = LookUp(name, 0, 0);
    if (absl::IsUnavailable(found.status())) continue;
    std::set<std::string>& ips = resolved[name];
    for (const Address& address : found.value_or(std::vector<Address>())) ips.insert(address.ip());
  }
  return resolved;
}

}  // namespace quorate::net
