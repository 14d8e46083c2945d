#pragma once

#include <memory>
#include <optional>

#include "member/common/api/handshake.pb.h"
#include "member/common/base/status.h"
#include "member/common/net/lifetime.h"
#include "member/common/net/url.h"
#include "member/peer/link.h"

namespace quorate::peer {

// Connects to a peer URL and performs the handshake, one attempt at a time.
class Dial final : private Link::Owner {
 public:
  // Dials `hint` if there is one, and otherwise the addresses of the URL's host in turn. Either
  // way, the certificate must cover that host. `tls` is null if none is configured.
  Dial(net::EventLoop& loop, net::TlsContext* tls, net::Url url, std::optional<net::Address> hint);

  // Calls `reply` later, with an accepted welcome or an error. The reply must not destroy this
  // object. An attempt that is still in progress is dropped.
  void Start(api::Hello hello, Reply<api::Welcome> reply);

  // Call it during a successful reply, and establish the link immediately. A link that is not taken
  // is closed.
  std::unique_ptr<Link> TakeLink() { return std::move(link_); }

  bool busy() const { return reply_ != nullptr; }
  const net::Url& url() const { return url_; }
  const std::optional<net::Address>& hint() const { return hint_; }

 private:
  void Connect(const absl::StatusOr<std::vector<net::Address>>& addresses);
  void OnFrame(Link& link, std::string_view frame) override;
  void OnClosed(Link& link, const absl::Status& reason) override;
  void Finish(absl::StatusOr<api::Welcome> result);

  net::EventLoop& loop_;
  net::TlsContext* tls_;
  const net::Url url_;
  const std::optional<net::Address> hint_;
  size_t attempts_ = 0;
  api::Hello hello_;
  Reply<api::Welcome> reply_;
  std::unique_ptr<Link> link_;
  std::optional<net::LifetimeToken> attempt_;
};

}  // namespace quorate::peer
