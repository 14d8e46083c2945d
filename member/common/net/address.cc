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
    return absl::UnavailableError(fmt::format("cannot resolve {}: {}", host, gai_strerror(error)));
  }
  std::vector<Address> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    addresses.emplace_back(each->ai_addr, each->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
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

std::string Address::ip() const {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(get(), size_, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return std::string(absl::StripPrefix(text.data(), "::ffff:"));
}

std::string Address::ToString() const { return HostAndPort(ip(), port()); }

std::string HostAndPort(const std::string& host, int64_t port) {
  if (host.find(':') == std::string::npos) return fmt::format("{}:{}", host, port);
  return fmt::format("[{}]:{}", host, port);
}

void Resolve(EventLoop& loop, const std::string& host, uint16_t port,
             Reply<std::vector<Address>> reply) {
  auto result = std::make_shared<Addresses>(LookUp(host, port, AI_NUMERICHOST));
  Task done = [result, reply = std::move(reply)]() mutable { reply(std::move(*result)); };
  if (result->ok()) return loop.Defer(std::move(done));
  loop.OffloadDetached([result, host, port] { *result = LookUp(host, port, 0); }, std::move(done));
}

}  // namespace quorate::net
