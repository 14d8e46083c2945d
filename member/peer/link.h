#pragma once

#include <google/protobuf/message_lite.h>

#include <memory>
#include <optional>
#include <string_view>

#include "member/base/ids.h"
#include "member/net/address.h"
#include "member/net/connection.h"

namespace quorate::peer {

// A connection between two members, as a sequence of frames (see handshake.proto).
class Link final : private net::Connection::Handler {
 public:
  // Called from the loop. Only OnClosed may destroy the link.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnFrame(Link& link, std::string_view frame) = 0;
    virtual void OnRoundTrip(Link& /*link*/, Duration /*time*/) {}
    virtual void OnClosed(Link& link, const absl::Status& reason) = 0;
  };

  // No frame may be longer, and before Establish none may be longer than a handshake needs.
  static constexpr size_t kMaxFrameBytes = 256 << 20;
  // Past this much unsent output, messages are dropped.
  static constexpr size_t kMaxBacklog = 64 << 20;

  Link(net::EventLoop& loop, net::Socket socket, std::unique_ptr<net::TlsSession> tls,
       const net::Address& address, Owner& owner);

  // Records who the handshake showed to be at the other end, and hands the link to `owner`.
  void Establish(MemberId member, Incarnation incarnation, Owner& owner);
  // Zero until then.
  MemberId member() const { return member_; }
  Incarnation incarnation() const { return incarnation_; }
  const net::Address& address() const { return address_; }

  // Returns the message's size, or nothing if it was dropped.
  std::optional<size_t> Send(const google::protobuf::MessageLite& message);
  void SendNow() { connection_.SendNow(); }
  // True once after messages were dropped, when there is room for them again.
  bool TakeLoss();

  // Call it at a steady interval. It shows the other side that this one is alive, and closes the
  // link after several ticks in which nothing arrived, or if the handshake takes as long. It also
  // times a round trip.
  void Tick();

  bool open() const { return connection_.open(); }
  void Finish() { connection_.Finish(); }
  void Close(absl::Status reason) { connection_.Close(std::move(reason)); }

 private:
  size_t OnInput(std::string_view bytes) override;
  void OnClosed(const absl::Status& reason) override { owner_->OnClosed(*this, reason); }

  bool established() const { return member_ != MemberId{}; }
  // Returns where the frame's `size` bytes go.
  uint8_t* AppendFrame(size_t size);
  void SendFrame(std::string_view frame);
  void TakeFrame(std::string_view frame);

  Owner* owner_;
  const net::Address address_;
  MemberId member_{};
  Incarnation incarnation_{};
  int silent_ticks_ = 0;
  bool sent_since_tick_ = false;
  bool dropped_ = false;
  // When the ping was sent that still awaits its answer.
  std::optional<Instant> pinged_;
  net::Connection connection_;
};

}  // namespace quorate::peer
