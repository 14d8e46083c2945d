#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/base/status.h"
#include "member/peer/dial.h"

namespace quorate::peer {

// How a blank member that was added through etcd's API learns who it is: it asks the other members
// for the configuration, and finds itself there by its peer URLs.
class Discovery {
 public:
  struct Options {
    std::vector<net::Url> others;
    std::vector<std::string> own_peer_urls;
    Incarnation incarnation{};
    // For how long to retry, because the other members may lag or still be starting. A name that
    // does not resolve yet gets at least net::kResolvePatience.
    Duration patience{};
  };

  // Calls `reply` later, unless this object is destroyed first. The reply must not destroy it.
  Discovery(net::EventLoop& loop, net::TlsContext* tls, Options options,
            Reply<admin::v1::JoinRequest> reply);

 private:
  void BeginRound();
  void OnWelcome(const Dial& dial, const absl::StatusOr<api::Welcome>& welcome);
  void EndRound();
  void ResolveAndFindSelf();
  void Conclude(absl::StatusOr<admin::v1::JoinRequest> result, Duration patience);

  net::EventLoop& loop_;
  const Options options_;
  const Instant start_ = Instant::clock::now();
  Reply<admin::v1::JoinRequest> reply_;
  std::list<Dial> dials_;
  // The response with the newest configuration, and the cause of the latest failed attempt.
  std::optional<api::Welcome> newest_;
  std::string failure_ = "no answer in time";
  std::optional<net::LifetimeToken> timer_;
};

}  // namespace quorate::peer
