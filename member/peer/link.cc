#include "member/peer/link.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "member/base/log.h"

namespace quorate::peer {
namespace {

constexpr size_t kPrefixBytes = 4;
constexpr size_t kMaxHandshakeBytes = 1 << 20;

constexpr std::string_view kPing = "\xF8\x7F\x01";
constexpr std::string_view kPong = "\xF8\x7F\x02";

// Silence is counted in ticks and not in time, so that a process that was itself paused does not
// blame its peers.
constexpr int kMaxSilentTicks = 6;

}  // namespace

Link::Link(net::EventLoop& loop, net::Socket socket, std::unique_ptr<net::TlsSession> tls,
           const net::Address& address, Owner& owner)
    : owner_(&owner),
      address_(address),
      connection_(loop, std::move(socket), std::move(tls), *this) {}

void Link::Establish(MemberId member, Incarnation incarnation, Owner& owner) {
  member_ = member;
  incarnation_ = incarnation;
  owner_ = &owner;
  silent_ticks_ = 0;
}

std::optional<size_t> Link::Send(const google::protobuf::MessageLite& message) {
  if (!open()) return std::nullopt;
  const size_t size = message.ByteSizeLong();
  if (size > kMaxFrameBytes) {
    LogError("message too large to send peer={:x} bytes={}", Raw(member_), size);
    return std::nullopt;
  }
  if (connection_.backlog() > kMaxBacklog) {
    dropped_ = true;
    return std::nullopt;
  }
  message.SerializeWithCachedSizesToArray(AppendFrame(size));
  return size;
}

bool Link::TakeLoss() { return !connection_.congested() && std::exchange(dropped_, false); }

void Link::Tick() {
  if (++silent_ticks_ > kMaxSilentTicks) {
    return Close(absl::DeadlineExceededError("the other side has gone silent"));
  }
  if (established() && !pinged_) {
    pinged_ = Instant::clock::now();
    SendFrame(kPing);
  }
  if (established() && open() && !sent_since_tick_ && connection_.backlog() == 0) AppendFrame(0);
  sent_since_tick_ = false;
}

uint8_t* Link::AppendFrame(size_t size) {
  sent_since_tick_ = true;
  std::string& output = connection_.Output();
  const size_t start = output.size();
  output.resize(start + kPrefixBytes + size);
  auto* frame = reinterpret_cast<uint8_t*>(&output[start]);
  boost::endian::store_big_u32(frame, size);
  return frame + kPrefixBytes;
}

void Link::SendFrame(std::string_view frame) {
  if (open()) std::ranges::copy(frame, AppendFrame(frame.size()));
}

void Link::TakeFrame(std::string_view frame) {
  if (established() && frame == kPing) return SendFrame(kPong);
  if (pinged_ && frame == kPong) {
    return owner_->OnRoundTrip(*this,
                               Instant::clock::now() - *std::exchange(pinged_, std::nullopt));
  }
  if (!frame.empty()) owner_->OnFrame(*this, frame);
}

size_t Link::OnInput(std::string_view bytes) {
  if (established()) silent_ticks_ = 0;
  std::string_view rest = bytes;
  while (rest.size() >= kPrefixBytes && !connection_.closed()) {
    const size_t size = boost::endian::load_big_u32(reinterpret_cast<const uint8_t*>(rest.data()));
    if (size > (established() ? kMaxFrameBytes : kMaxHandshakeBytes)) {
      Close(absl::InvalidArgumentError(
          "the other side does not speak Quorate's peer protocol; check the port, and http or "
          "https"));
      break;
    }
    if (rest.size() < kPrefixBytes + size) break;
    TakeFrame(rest.substr(kPrefixBytes, size));
    rest.remove_prefix(kPrefixBytes + size);
  }
  return bytes.size() - rest.size();
}

}  // namespace quorate::peer
