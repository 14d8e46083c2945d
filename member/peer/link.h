#pragma once

#include <google/protobuf/message_lite.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/ids.h"
#include "member/common/net/address.h"
#include "member/common/net/connection.h"
#include "member/peer/send_window.h"

namespace quorate::peer {

// A connection between two members, as a sequence of frames (see handshake.proto).
//
// Bulk messages wait in a queue, and only a few bytes of them are in flight at a time, so that
// other messages can overtake them. With a peer of version 1, that is possible only between
// messages.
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

  // The protocol version that the handshake chose. Set it before Establish.
  void set_version(uint32_t version) { version_ = version; }
  // Sets about how long a message may wait behind bulk data that is already in flight.
  void LimitDelay(Duration delay) { window_ = SendWindow(delay); }
  // Records the peer's identity from the handshake, and makes `owner` the link's owner.
  void Establish(MemberId member, Incarnation incarnation, Owner& owner);
  // Zero before Establish.
  MemberId member() const { return member_; }
  Incarnation incarnation() const { return incarnation_; }
  const net::Address& address() const { return address_; }

  // These return the message's size, or nothing if it was dropped. Each keeps its messages in
  // order.
  std::optional<size_t> Send(const google::protobuf::MessageLite& message);
  std::optional<size_t> SendBulk(const google::protobuf::MessageLite& message);
  bool has_bulk_waiting() const { return !bulk_.empty(); }
  void SendNow() { connection_.SendNow(); }
  // True once after messages were dropped, when there is room for them again.
  bool TakeLoss();

  // Call it at a steady interval. It sends a keep-alive, and measures the round-trip time. It
  // closes the link after several ticks in which nothing arrived, or if the handshake takes that
  // long.
  void Tick();

  bool open() const { return connection_.open(); }
  // Closes the link once all messages are written, including the bulk messages.
  void Finish();
  void Close(absl::Status reason) { connection_.Close(std::move(reason)); }

 private:
  size_t OnInput(std::string_view bytes) override;
  void OnFlush() override { WriteBulk(); }
  void OnClosed(const absl::Status& reason) override { owner_->OnClosed(*this, reason); }

  bool established() const { return member_ != MemberId{}; }
  bool paced() const { return version_ >= 2 && established(); }
  bool Admit(size_t size, size_t backlog);
  size_t RoomForBulk();
  void WriteBulk();
  void WriteNextBulk();
  // For a message or a part of a message. Its bytes count against the send window.
  uint8_t* AppendCountedFrame(size_t size);
  // Returns where the frame's `size` bytes go.
  uint8_t* AppendFrame(size_t size);
  void SendFrame(std::string_view frame);
  void TakeFrame(std::string_view frame);
  void TakeCountedFrame(std::string_view frame);

  Owner* owner_;
  const net::Address address_;
  const int descriptor_;
  uint32_t version_ = 1;
  MemberId member_{};
  Incarnation incarnation_{};
  int silent_ticks_ = 0;
  bool sent_since_tick_ = false;
  bool dropped_ = false;
  // When the outstanding ping was sent.
  std::optional<Instant> pinged_;
  // The encoded messages, the bytes written of the first message, and all unwritten bytes.
  std::deque<std::string> bulk_;
  size_t bulk_offset_ = 0;
  size_t bulk_bytes_ = 0;
  SendWindow window_{Duration{}};
  // The bytes received since our last acknowledgement, and the parts of an incomplete message.
  size_t received_ = 0;
  std::string parts_;
  net::Connection connection_;
};

}  // namespace quorate::peer
