#include "member/cli/discovery/default_host.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include <array>
#include <cstring>
#include <memory>

#include "member/common/net/socket.h"

namespace quorate::cli {
namespace {

struct DefaultRoute {
  // Zero if the route leaves the choice to its interface.
  in_addr source{};
  uint32_t interface = 0;
};

void NoteIfDefault(const nlmsghdr* message, DefaultRoute& route) {
  const auto* header = static_cast<const rtmsg*>(NLMSG_DATA(message));
  if (header->rtm_dst_len != 0 || header->rtm_table != RT_TABLE_MAIN) return;
  route = {};
  auto left = static_cast<int>(RTM_PAYLOAD(message));
  for (const rtattr* each = RTM_RTA(header); RTA_OK(each, left); each = RTA_NEXT(each, left)) {
    if (each->rta_type == RTA_PREFSRC) std::memcpy(&route.source, RTA_DATA(each), sizeof(in_addr));
    if (each->rta_type == RTA_OIF) std::memcpy(&route.interface, RTA_DATA(each), sizeof(uint32_t));
  }
}

// Of several, etcd takes the last.
DefaultRoute ReadDefaultRoute() {
  const net::Socket kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  const struct {
    nlmsghdr header{.nlmsg_len = NLMSG_LENGTH(sizeof(rtmsg)),
                    .nlmsg_type = RTM_GETROUTE,
                    .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
    rtmsg routes{.rtm_family = AF_INET};
  } request{};
  if (send(kernel.descriptor(), &request, sizeof request, 0) < 0) return {};
  DefaultRoute route;
  alignas(nlmsghdr) std::array<char, 32 << 10> buffer;
  for (ssize_t left = 0; (left = recv(kernel.descriptor(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (auto* message = reinterpret_cast<nlmsghdr*>(buffer.data()); NLMSG_OK(message, left);
         message = NLMSG_NEXT(message, left)) {
      if (message->nlmsg_type != RTM_NEWROUTE) return route;
      NoteIfDefault(message, route);
    }
  }
  return {};
}

std::string FirstAddressOf(uint32_t interface) {
  ifaddrs* all = nullptr;
  if (interface == 0 || getifaddrs(&all) != 0) return "";
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owned(all, freeifaddrs);
  for (const ifaddrs* each = all; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET &&
        if_nametoindex(each->ifa_name) == interface) {
      return net::Address(each->ifa_addr, sizeof(sockaddr_in)).ip();
    }
  }
  return "";
}

}  // namespace

std::string DefaultHost() {
  const DefaultRoute route = ReadDefaultRoute();
  return route.source.s_addr != 0 ? inet_ntoa(route.source) : FirstAddressOf(route.interface);
}

}  // namespace quorate::cli
