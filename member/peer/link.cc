#include "member/peer/link.h"

#include <absl/time/clock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "member/common/base/check.h"
#include "member/common/base/log.h"
#include "member/peer/http_check.h"

namespace quorate::peer {
namespace {

constexpr size_t kPrefixBytes = 4;
constexpr size_t kMaxHandshakeBytes = 1 << 20;

constexpr std::string_view kPing = "\xF8\x7F\x01";
constexpr std::string_view kPong = "\xF8\x7F\x02";
constexpr std::string_view kAck = "\xF8\x7F\x03";
constexpr std::string_view kPart = "\xF8\x7F\x04";
constexpr std::string_view kLastPart = "\xF8\x7F\x05";
constexpr size_t kPartBytes = 64 << 10;

// By default the kernel buffers megabytes, which urgent messages could then not overtake.
constexpr int kMaxUnsentInKernel = 128 << 10;

// Silence is counted in ticks and not in time, so that a process that was itself paused does not
// blame its peers.
constexpr int kMaxSilentTicks = 6;

}  // namespace

Link::Link(net::EventLoop& loop, net::Socket socket, std::unique_ptr<net::TlsSession> tls,
           const net::Address& address, Owner& owner)
    : owner_(&owner),
      address_(address),
      descriptor_(socket.descriptor()),
      connection_(loop, std::move(socket), std::move(tls), *this) {}

void Link::Establish(MemberId member, Incarnation incarnation, Owner& owner) {
  QUORATE_CHECK(!established(), "a link changes its peer: old={:x} new={:x}", Raw(member_),
                Raw(member));
  member_ = member;
  incarnation_ = incarnation;
  owner_ = &owner;
  silent_ticks_ = 0;
  if (paced() || !open()) return;
  setsockopt(descriptor_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMaxUnsentInKernel,
             sizeof kMaxUnsentInKernel);
}

bool Link::Admit(size_t size, size_t backlog) {
  if (!open()) return false;
  if (size > kMaxFrameBytes) {
    LogError("message too large to send peer={:x} bytes={}", Raw(member_), size);
    return false;
  }
  dropped_ |= backlog > kMaxBacklog;
  return backlog <= kMaxBacklog;
}

std::optional<size_t> Link::Send(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  if (!Admit(size, connection_.backlog())) return std::nullopt;
  message.SerializeWithCachedSizesToArray(AppendCountedFrame(size));
  return size;
}

std::optional<size_t> Link::SendBulk(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  if (!Admit(size, connection_.backlog() + bulk_bytes_)) return std::nullopt;
  if (bulk_.empty() && size <= RoomForBulk()) {
    message.SerializeWithCachedSizesToArray(AppendCountedFrame(size));
    return size;
  }
  std::string& encoded = bulk_.emplace_back(size, '\0');
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(encoded.data()));
  bulk_bytes_ += size;
  WriteBulk();
  return size;
}

size_t Link::RoomForBulk() {
  if (paced()) return window_.Room(Instant::clock::now());
  return connection_.congested() ? 0 : kMaxFrameBytes;
}

void Link::WriteBulk() {
  while (open() && !bulk_.empty() && RoomForBulk() > 0) WriteNextBulk();
}

void Link::WriteNextBulk() {
  const std::string_view rest = std::string_view(bulk_.front()).substr(bulk_offset_);
  const std::string_view part = paced() ? rest.substr(0, kPartBytes) : rest;
  const bool last = part.size() == rest.size();
  std::string_view mark;
  if (!last || bulk_offset_ > 0) mark = last ? kLastPart : kPart;
  char* frame = reinterpret_cast<char*>(AppendCountedFrame(mark.size() + part.size()));
  std::ranges::copy(part, std::ranges::copy(mark, frame).out);
  bulk_bytes_ -= part.size();
  bulk_offset_ = last ? 0 : bulk_offset_ + part.size();
  if (last) bulk_.pop_front();
  QUORATE_CHECK(!bulk_.empty() || bulk_bytes_ == 0, "part of a message was not sent: bytes={}",
                bulk_bytes_);
}

void Link::Finish() {
  while (open() && !bulk_.empty()) WriteNextBulk();
  connection_.Finish();
}

bool Link::TakeLoss() {
  return bulk_.empty() && !connection_.congested() && std::exchange(dropped_, false);
}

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

uint8_t* Link::AppendCountedFrame(size_t size) {
  if (paced()) window_.OnSent(size);
  return AppendFrame(size);
}

uint8_t* Link::AppendFrame(size_t size) {
  QUORATE_CHECK(size <= kMaxFrameBytes, "a frame is too large for the peer: bytes={}", size);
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
  if (frame.empty()) return;
  if (!paced()) return owner_->OnFrame(*this, frame);
  if (frame != kAck) return TakeCountedFrame(frame);
  window_.OnAck(Instant::clock::now());
  WriteBulk();
}

void Link::TakeCountedFrame(std::string_view frame) {
  for (received_ += frame.size(); received_ >= SendWindow::kAckBytes;
       received_ -= SendWindow::kAckBytes) {
    SendFrame(kAck);
  }
  const bool last = frame.starts_with(kLastPart);
  if (!last && !frame.starts_with(kPart)) return owner_->OnFrame(*this, frame);
  frame.remove_prefix(kPart.size());
  if (parts_.size() + frame.size() > kMaxFrameBytes) {
    return Close(absl::InvalidArgumentError("a message is too large"));
  }
  parts_.append(frame);
  if (last) owner_->OnFrame(*this, std::exchange(parts_, {}));
}

size_t Link::OnInput(std::string_view bytes) {
  if (established()) silent_ticks_ = 0;
  std::string_view rest = bytes;
  while (rest.size() >= kPrefixBytes && !connection_.closed()) {
    const size_t size = boost::endian::load_big_u32(reinterpret_cast<const uint8_t*>(rest.data()));
    if (size > (established() ? kMaxFrameBytes : kMaxHandshakeBytes)) {
      if (const auto answer = established() ? std::nullopt : AnswerHttpCheck(rest, absl::Now())) {
        if (!open()) return bytes.size();
        if (answer->empty()) break;
        connection_.Write(*answer);
        connection_.Finish();
        break;
      }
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
