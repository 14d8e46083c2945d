#include "member/common/net/websocket_frames.h"

#include "member/common/base/utf8.h"

namespace quorate::net {
namespace {

enum Opcode : uint8_t {
  kContinuationFrame = 0,
  kTextFrame = 1,
  kBinaryFrame = 2,
  kCloseFrame = 8,
  kPingFrame = 9,
  kPongFrame = 10
};

constexpr uint8_t kFinalBit = 0x80;
constexpr uint8_t kReservedBits = 0x70;
constexpr uint8_t kOpcodeBits = 0x0F;
constexpr uint8_t kMaskedBit = 0x80;
// The two values above this announce a size of two bytes, and of eight bytes.
constexpr uint8_t kMaxShortPayload = 125;

uint64_t LoadBigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

std::string BigEndian(uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

std::string FrameHeader(Opcode opcode, size_t size, bool last) {
  const std::string first = BigEndian((last ? kFinalBit : 0) | opcode, 1);
  if (size <= kMaxShortPayload) return first + BigEndian(size, 1);
  if (size <= UINT16_MAX) return first + BigEndian(kMaxShortPayload + 1, 1) + BigEndian(size, 2);
  return first + BigEndian(kMaxShortPayload + 2, 1) + BigEndian(size, 8);
}

std::string WholeFrame(Opcode opcode, std::string_view payload) {
  return FrameHeader(opcode, payload.size(), /*last=*/true).append(payload);
}

bool MayBeSent(uint64_t close_code) {
  return (close_code >= 1000 && close_code <= 1003) || (close_code >= 1007 && close_code <= 1013) ||
         (close_code >= 3000 && close_code <= 4999);
}

// Empty if a frame may begin with these two bytes.
std::string_view FaultOf(uint8_t first, uint8_t second, bool inside_message) {
  if ((first & kReservedBits) != 0) return "a reserved bit is set";
  if ((second & kMaskedBit) == 0) return "a frame is not masked";
  switch (first & kOpcodeBits) {
    case kContinuationFrame:
      return inside_message ? "" : "a frame continues no message";
    case kTextFrame:
    case kBinaryFrame:
      return inside_message ? "a message begins inside another" : "";
    case kCloseFrame:
    case kPingFrame:
    case kPongFrame:
      if ((first & kFinalBit) == 0) return "a control frame is fragmented";
      return (second & ~kMaskedBit) > kMaxShortPayload ? "a control frame is over 125 bytes" : "";
    default:
      return "the opcode is unknown";
  }
}

}  // namespace

std::string TextFrameHeader(size_t size, bool first, bool last) {
  return FrameHeader(first ? kTextFrame : kContinuationFrame, size, last);
}

std::string CloseFrame(CloseCode code, std::string_view reason) {
  return WholeFrame(kCloseFrame, BigEndian(static_cast<uint16_t>(code), 2).append(reason));
}

size_t WebSocketReader::Read(std::string_view bytes, std::string& messages, std::string& replies) {
  std::string_view rest = bytes;
  while (!closed_) {
    if (!inside_data_frame_) {
      const size_t taken = ReadHeader(rest, replies);
      if (taken == 0) break;
      rest.remove_prefix(taken);
      continue;
    }
    rest.remove_prefix(ReadPayload(rest, messages));
    if (payload_read_ < payload_size_) break;
    inside_data_frame_ = false;
    if (final_) messages += '\n';
  }
  return bytes.size() - rest.size();
}

// A control frame is read as a whole.
size_t WebSocketReader::ReadHeader(std::string_view bytes, std::string& replies) {
  if (bytes.size() < 2) return 0;
  const auto first = static_cast<uint8_t>(bytes[0]);
  const auto second = static_cast<uint8_t>(bytes[1]);
  if (const std::string_view fault = FaultOf(first, second, !final_); !fault.empty()) {
    Fail(fault, replies);
    return 0;
  }
  const uint8_t short_size = second & ~kMaskedBit;
  size_t size_bytes = 0;
  if (short_size > kMaxShortPayload) size_bytes = short_size == kMaxShortPayload + 1 ? 2 : 8;
  const size_t header_bytes = 2 + size_bytes + mask_.size();
  if (bytes.size() < header_bytes) return 0;
  payload_size_ = size_bytes == 0 ? short_size : LoadBigEndian(bytes.substr(2, size_bytes));
  payload_read_ = 0;
  bytes.copy(mask_.data(), mask_.size(), 2 + size_bytes);

  const uint8_t opcode = first & kOpcodeBits;
  if (opcode < kCloseFrame) {
    if (payload_size_ > INT64_MAX) Fail("a frame's size is negative", replies);
    final_ = (first & kFinalBit) != 0;
    inside_data_frame_ = true;
    return header_bytes;
  }
  if (bytes.size() < header_bytes + payload_size_) return 0;
  std::string payload;
  ReadPayload(bytes.substr(header_bytes), payload);
  if (opcode == kPingFrame) replies += WholeFrame(kPongFrame, payload);
  if (opcode == kCloseFrame) AnswerClose(payload, replies);
  return header_bytes + payload.size();
}

size_t WebSocketReader::ReadPayload(std::string_view bytes, std::string& out) {
  const std::string_view masked = bytes.substr(0, payload_size_ - payload_read_);
  size_t at = out.size();
  out.append(masked);
  for (; at < out.size(); ++at) out[at] ^= mask_[payload_read_++ % mask_.size()];
  return masked.size();
}

void WebSocketReader::AnswerClose(std::string_view payload, std::string& replies) {
  const std::string_view code = payload.substr(0, 2);
  if (!code.empty() && !(MayBeSent(LoadBigEndian(code)) && IsUtf8(payload.substr(code.size())))) {
    return Fail("the Close frame is malformed", replies);
  }
  replies += WholeFrame(kCloseFrame, code);
  closed_ = true;
}

void WebSocketReader::Fail(std::string_view cause, std::string& replies) {
  replies += CloseFrame(CloseCode::kProtocolError, cause);
  closed_ = true;
}

}  // namespace quorate::net
