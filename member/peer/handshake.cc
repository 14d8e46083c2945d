#include "member/peer/handshake.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

namespace quorate::peer {
namespace {

// Empty if there is no reason to refuse.
std::string RefusalReason(const api::PeerIdentity& self, const api::Hello& hello) {
  if (hello.oldest_version() > kNewestVersion || hello.newest_version() < kOldestVersion) {
    return fmt::format(
        "the connecting member speaks peer protocol {} to {}, and the receiving member {} to {}; "
        "upgrade the older one",
        hello.oldest_version(), hello.newest_version(), kOldestVersion, kNewestVersion);
  }
  if (self.cluster_id() == 0) return "the member belongs to no cluster yet";
  if (hello.discovering()) return "";
  const api::PeerIdentity& sender = hello.sender();
  if (sender.cluster_id() != self.cluster_id()) {
    return fmt::format(
        "the connecting member belongs to cluster {:x}, and the receiving member to cluster {:x}; "
        "check their "
        "--initial-cluster flags and data directories",
        sender.cluster_id(), self.cluster_id());
  }
  if (hello.recipient() != self.member_id()) {
    return fmt::format("the connecting member expects member {:x}, but reached member {:x}",
                       hello.recipient(), self.member_id());
  }
  if (sender.member_id() == 0 || sender.member_id() == self.member_id() ||
      sender.incarnation() == 0) {
    return "the connecting member has no identity of its own";
  }
  return "";
}

api::Hello HelloWithVersions() {
  api::Hello hello;
  hello.set_oldest_version(kOldestVersion);
  hello.set_newest_version(kNewestVersion);
  return hello;
}

absl::StatusOr<const api::Member*> MemberAt(const api::Welcome& welcome,
                                            const std::vector<std::string>& peer_urls,
                                            const net::HostAddresses& resolved) {
  std::map<net::Likeness, std::vector<const api::Member*>> members;
  for (const api::Member& member : welcome.configuration().members()) {
    const std::vector<std::string> urls(member.peer_urls().begin(), member.peer_urls().end());
    if (std::ranges::is_permutation(urls, peer_urls)) return &member;
    members[net::CompareUrls(urls, peer_urls, resolved)].push_back(&member);
  }
  const std::vector<const api::Member*>& same = members[net::Likeness::kSame];
  if (same.size() == 1) return same.front();
  const uint64_t cluster = welcome.sender().cluster_id();
  const std::string urls = absl::StrJoin(peer_urls, ",");
  if (!same.empty()) {
    return absl::FailedPreconditionError(fmt::format(
        "the peer URLs {} fit several members of cluster {:x}; write them as `etcdctl member list` "
        "does",
        urls, cluster));
  }
  const bool unknown = members.contains(net::Likeness::kUnknown);
  return absl::Status(
      unknown ? absl::StatusCode::kUnavailable : absl::StatusCode::kNotFound,
      fmt::format("cluster {:x} has no member with the peer URLs {}{}; run `etcdctl member add` "
                  "with exactly these first",
                  cluster, urls, unknown ? ", unless under a name that does not resolve" : ""));
}

}  // namespace

api::Hello MakeHello(const api::PeerIdentity& self, MemberId recipient) {
  api::Hello hello = HelloWithVersions();
  *hello.mutable_sender() = self;
  hello.set_recipient(Raw(recipient));
  return hello;
}

api::Hello MakeDiscoveryHello() {
  api::Hello hello = HelloWithVersions();
  hello.set_discovering(true);
  return hello;
}

api::Welcome MakeWelcome(const api::PeerIdentity& self, const api::Hello& hello) {
  api::Welcome welcome;
  welcome.set_refusal(RefusalReason(self, hello));
  if (!welcome.refusal().empty()) return welcome;
  welcome.set_version(std::min(hello.newest_version(), kNewestVersion));
  *welcome.mutable_sender() = self;
  return welcome;
}

absl::Status CheckWelcome(const api::Hello& hello, const api::Welcome& welcome) {
  if (!welcome.refusal().empty()) return absl::FailedPreconditionError(welcome.refusal());
  if (welcome.version() < hello.oldest_version() || welcome.version() > hello.newest_version()) {
    return absl::FailedPreconditionError(
        fmt::format("the member chose peer protocol {}, which was not offered", welcome.version()));
  }
  const api::PeerIdentity& sender = welcome.sender();
  const bool expected =
      sender.cluster_id() == hello.sender().cluster_id() && sender.member_id() == hello.recipient();
  if (!hello.discovering() && !expected) {
    return absl::FailedPreconditionError(fmt::format("member {:x} of cluster {:x} answered instead",
                                                     sender.member_id(), sender.cluster_id()));
  }
  return absl::OkStatus();
}

absl::StatusOr<admin::v1::JoinRequest> FindSelf(const api::Welcome& welcome,
                                                const std::vector<std::string>& peer_urls,
                                                Incarnation incarnation,
                                                const net::HostAddresses& resolved) {
  QUORATE_ASSIGN_OR_RETURN(const api::Member* self, MemberAt(welcome, peer_urls, resolved));
  if (self->incarnation() != 0 && self->incarnation() != Raw(incarnation)) {
    return absl::FailedPreconditionError(fmt::format(
        "member {:x} has already started on another data directory; start it on that one, or "
        "remove the member and add it again",
        self->id()));
  }
  admin::v1::JoinRequest join;
  join.set_cluster_id(welcome.sender().cluster_id());
  join.set_member_id(self->id());
  join.set_incarnation(Raw(incarnation));
  return join;
}

}  // namespace quorate::peer
