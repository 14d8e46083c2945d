#include "member/peer/transport.h"

#include <algorithm>
#include <ranges>

#include "member/common/base/check.h"
#include "member/common/base/escape.h"
#include "member/common/base/log.h"
#include "member/peer/handshake.h"
#include "member/peer/priority.h"

namespace quorate::peer {
namespace {

// Far more than a cluster needs. The rest is for connections that have not finished a handshake.
constexpr size_t kMaxLinks = 128;

// A hint is newer than DNS, so it is dialled first. A second connection would only be closed again.
constexpr Duration kHintHeadStart = std::chrono::milliseconds(100);

// Keeps a peer that closes every connection at once from making us spin.
constexpr Duration kRedialPause = std::chrono::milliseconds(10);

std::optional<size_t> SendOn(Link& link, const api::PeerMessage& message) {
  if (IsUrgent(message)) return link.Send(message);
  const std::optional<size_t> sent = link.SendBulk(message);
  // Otherwise the follower would mistake a long queue for a dead leader.
  if (message.raft().has_append() && link.has_bulk_waiting()) link.Send(HeartbeatOf(message));
  return sent;
}

}  // namespace

Transport::Transport(net::EventLoop& loop, net::TlsContext* tls, Duration tick)
    : loop_(loop), tls_(tls), tick_(tick) {}

Transport::~Transport() = default;

void Transport::Start(Local& local) {
  local_ = &local;
  Tick();
}

void Transport::Serve(net::Socket listening, bool tls) {
  acceptors_.emplace_back(loop_, std::move(listening),
                          [this, tls](net::Socket socket, const net::Address& remote) {
                            Admit(std::move(socket), remote, tls);
                          });
}

void Transport::SetPeers(const std::vector<api::Member>& peers) {
  peers_.clear();
  for (const api::Member& peer : peers) peers_.emplace(MemberId{peer.id()}, peer);
  for (const auto& [id, peer] : peers_) traffic_.try_emplace(id);
  std::erase_if(traffic_, [this](const auto& entry) { return !peers_.contains(entry.first); });
  // Deferred, because the caller may be running inside a redialer.
  loop_.Defer(lifetime_.Guard([this] {
    UpdateRedialers();
    for (const auto& link : links_) {
      if (link->member() != MemberId{}) ChooseSender(link->member());
    }
  }));
}

void Transport::Send(MemberId to, const api::PeerMessage& message) {
  const auto sender = senders_.find(to);
  Link* link = sender == senders_.end() ? nullptr : sender->second;
  // A removal notice is for one incarnation, which may differ from that in the configuration.
  if (link != nullptr && message.has_dismissal())
    link = FindLink(to, Incarnation{message.dismissal().incarnation()});
  const std::optional<size_t> sent = link != nullptr ? SendOn(*link, message) : std::nullopt;
  if (Traffic* traffic = TrafficOf(to)) {
    traffic->bytes_sent += sent.value_or(0);
    if (!sent) ++traffic->send_failures;
  }
}

void Transport::SendNow() {
  for (const auto& [peer, link] : senders_) link->SendNow();
}

Traffic* Transport::TrafficOf(MemberId peer) {
  const auto found = traffic_.find(peer);
  return found == traffic_.end() ? nullptr : &found->second;
}

absl::Status Transport::Hint(const admin::v1::HintAddressesRequest& request) {
  std::map<MemberId, std::string> hints;
  for (const auto& hint : request.hints()) {
    QUORATE_ASSIGN_OR_RETURN(const net::Address address, net::Address::Parse(hint.address(), 0));
    hints[MemberId{hint.member_id()}] = address.ip();
  }
  hints_ = std::move(hints);
  UpdateRedialers();
  return absl::OkStatus();
}

void Transport::Drain() {
  draining_ = true;
  acceptors_.clear();
  redialers_.clear();
  senders_.clear();
  for (const auto& link : links_) link->Finish();
}

void Transport::Admit(net::Socket socket, const net::Address& remote, bool tls) {
  if (links_.size() >= kMaxLinks) {
    // Drop the oldest link without a handshake, so that idle connections cannot lock the members
    // out.
    const auto unidentified =
        std::ranges::find_if(links_, [](const auto& link) { return link->member() == MemberId{}; });
    if (unidentified == links_.end()) return;
    links_.erase(unidentified);
  }
  links_.push_back(std::make_unique<Link>(loop_, std::move(socket), tls ? tls_->Accept() : nullptr,
                                          remote, static_cast<Link::Owner&>(*this)));
}

void Transport::OnFrame(Link& link, std::string_view frame) {
  if (draining_) return;
  if (link.member() == MemberId{}) return HandleHello(link, frame);
  api::PeerMessage message;
  if (!message.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) {
    if (Traffic* traffic = TrafficOf(link.member())) ++traffic->receive_failures;
    return link.Close(absl::InvalidArgumentError("a message is malformed"));
  }
  if (Traffic* traffic = TrafficOf(link.member())) traffic->bytes_received += frame.size();
  local_->Receive(link.member(), link.incarnation(), std::move(message));
}

void Transport::OnRoundTrip(Link& link, Duration time) {
  if (Traffic* traffic = TrafficOf(link.member())) {
    traffic->round_trip_seconds.Observe(Seconds(time));
  }
}

void Transport::HandleHello(Link& link, std::string_view frame) {
  if (!link.open()) return;
  api::Hello hello;
  if (!hello.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) {
    return link.Close(absl::InvalidArgumentError("the handshake is malformed"));
  }
  api::Welcome welcome = MakeWelcome(identity(), hello);
  const bool accepted = welcome.refusal().empty();
  if (accepted && hello.discovering()) {
    const admin::v1::InspectResponse view = local_->Inspect();
    *welcome.mutable_configuration() = view.configuration();
    welcome.set_leads(view.leader() == view.member_id());
  }
  link.Send(welcome);
  if (!accepted || hello.discovering()) return link.Finish();
  link.set_version(welcome.version());
  AddLink(Release(link), hello.sender());
}

void Transport::AddLink(std::unique_ptr<Link> link, const api::PeerIdentity& peer) {
  const MemberId member{peer.member_id()};
  const Incarnation incarnation{peer.incarnation()};
  // Of two links the newer is kept, because the older may be dead. The two sides can disagree about
  // which is newer, so only the member with the lower id closes a link.
  if (identity().member_id() < peer.member_id()) {
    for (const auto& old : links_) {
      if (old->member() == member && old->incarnation() == incarnation) old->Finish();
    }
  }
  link->LimitDelay(tick_ / 2);
  link->Establish(member, incarnation, *this);
  links_.push_back(std::move(link));
  ChooseSender(member);
}

void Transport::OnClosed(Link& link, const absl::Status& reason) {
  const std::unique_ptr<Link> closed = Release(link);
  const MemberId peer = link.member();
  if (peer == MemberId{}) {
    if (absl::IsUnavailable(reason) || std::exchange(logged_since_tick_, true)) return;
    return LogWarning("peer connection rejected remote={} cause={}", link.address().ToString(),
                      Message(reason));
  }
  if (IsConnected(peer) && FindLink(peer, Incarnation{}) == nullptr) {
    LogWarning("peer disconnected peer={:x} name={} cause={}", Raw(peer), NameOf(peer),
               Message(reason));
  }
  ChooseSender(peer);
}

std::string Transport::NameOf(MemberId peer) const {
  const auto listed = peers_.find(peer);
  return Escaped(listed != peers_.end() ? listed->second.name() : "");
}

std::unique_ptr<Link> Transport::Release(const Link& link) {
  const auto found = std::ranges::find(links_, &link, &std::unique_ptr<Link>::get);
  QUORATE_CHECK(found != links_.end(), "releasing an unknown link: peer={:x}", Raw(link.member()));
  std::unique_ptr<Link> released = std::move(*found);
  links_.erase(found);
  return released;
}

Link* Transport::FindLink(MemberId peer, Incarnation preferred) const {
  Link* newest = nullptr;
  for (const auto& link : links_ | std::views::reverse) {
    if (link->member() != peer || !link->open()) continue;
    if (link->incarnation() == preferred) return link.get();
    if (newest == nullptr) newest = link.get();
  }
  return newest;
}

void Transport::ChooseSender(MemberId peer) {
  const auto listed = peers_.find(peer);
  Link* best =
      FindLink(peer, Incarnation{listed == peers_.end() ? 0 : listed->second.incarnation()});
  const Link* current = IsConnected(peer) ? senders_.at(peer) : nullptr;
  if (best == current) return;
  if (best == nullptr) {
    senders_.erase(peer);
    if (Traffic* traffic = TrafficOf(peer)) ++traffic->disconnects;
    for (Redialer& redialer : redialers_) {
      if (redialer.peer() == peer) redialer.DialAfter(kRedialPause + DialDelay(redialer));
    }
    return local_->OnDisconnected(peer);
  }
  if (current == nullptr) {
    LogInfo("peer connected peer={:x} address={} name={}", Raw(peer), best->address().ToString(),
            NameOf(peer));
  }
  senders_[peer] = best;
  local_->OnConnected(peer);
}

void Transport::UpdateRedialers() {
  if (draining_) return;
  std::list<Redialer> old = std::exchange(redialers_, {});
  for (const auto& [id, peer] : peers_) {
    for (const std::string& text : peer.peer_urls()) {
      const absl::StatusOr<net::Url> url = net::Url::Parse(text);
      if (!url.ok()) {
        LogWarning("peer URL is unusable peer={:x} cause={}", Raw(id), Message(url.status()));
        continue;
      }
      if (const auto hint = hints_.find(id); hint != hints_.end()) {
        KeepRedialer(id, *url, *net::Address::Parse(hint->second, url->port), old);
      }
      KeepRedialer(id, *url, std::nullopt, old);
    }
  }
}

// Moves a matching redialer over from `old`, with its attempt and backoff, or starts a new one.
void Transport::KeepRedialer(MemberId peer, const net::Url& url,
                             const std::optional<net::Address>& hint, std::list<Redialer>& old) {
  const auto same = std::ranges::find_if(old, [&](const Redialer& redialer) {
    return redialer.peer() == peer && redialer.url() == url && redialer.hint() == hint;
  });
  if (same != old.end()) return redialers_.splice(redialers_.end(), old, same);

  Redialer& redialer =
      redialers_.emplace_back(loop_, tls_, static_cast<Redialer::Owner&>(*this), peer, url, hint);
  // If the peer is hinted to be elsewhere, the link that we have is probably dead.
  if (hint && (!IsConnected(peer) || senders_.at(peer)->address().ip() != hint->ip())) {
    return redialer.DialNow();
  }
  redialer.DialAfter(DialDelay(redialer));
}

// How long `redialer` waits, so that a hinted address is tried first.
Duration Transport::DialDelay(const Redialer& redialer) const {
  return !redialer.hint() && hints_.contains(redialer.peer()) ? kHintHeadStart : Duration{};
}

void Transport::Tick() {
  logged_since_tick_ = false;
  for (const auto& link : links_) link->Tick();
  for (const auto& [peer, link] : senders_) {
    if (link->TakeLoss()) local_->OnConnected(peer);
  }
  loop_.After(tick_, lifetime_.Guard([this] { Tick(); }));
}

}  // namespace quorate::peer
