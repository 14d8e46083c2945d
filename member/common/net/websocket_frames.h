// The frames of a WebSocket (RFC 6455) on the server's side, without extensions. No I/O.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace quorate::net {

enum class CloseCode : uint16_t { kNormal = 1000, kProtocolError = 1002, kPolicyViolation = 1008 };

// What precedes `size` bytes of a text message, which may be neither its first nor its last bytes.
std::string TextFrameHeader(size_t size, bool first, bool last);
// `reason` is at most 123 bytes.
std::string CloseFrame(CloseCode code, std::string_view reason);

// Turns a client's frames into a stream of bytes, in which a newline follows each message. It keeps
// no payload, so the size of a message is for its consumer to limit.
class WebSocketReader {
 public:
  // Appends to `messages`, and appends the frames that the client must get in return to `replies`.
  // Returns how many of `bytes` were consumed. Pass the rest again, with more appended.
  size_t Read(std::string_view bytes, std::string& messages, std::string& replies);

  // The client has closed the WebSocket or broken the protocol. The last reply is a Close frame.
  bool closed() const { return closed_; }

 private:
  // These return how many bytes they consumed.
  size_t ReadHeader(std::string_view bytes, std::string& replies);
  size_t ReadPayload(std::string_view bytes, std::string& out);

  void AnswerClose(std::string_view payload, std::string& replies);
  void Fail(std::string_view cause, std::string& replies);

  // Of the current frame.
  std::array<char, 4> mask_{};
  uint64_t payload_size_ = 0;
  uint64_t payload_read_ = 0;
  // Whether the last data frame was the last of its message.
  bool final_ = true;
  bool inside_data_frame_ = false;
  bool closed_ = false;
};

}  // namespace quorate::net
