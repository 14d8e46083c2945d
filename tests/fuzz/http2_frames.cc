#include "tests/fuzz/http2_frames.h"

#include <nghttp2/nghttp2.h>

#include <boost/endian/arithmetic.hpp>
#include <cstring>

#include "member/common/base/check.h"
#include "member/common/net/grpc.h"

namespace quorate::fuzz {
namespace {

struct FrameHeader {
  boost::endian::big_uint24_t size;
  uint8_t type;
  uint8_t flags;
  boost::endian::big_uint32_t stream;
};

std::string Http2Frame(uint8_t type, uint8_t flags, uint32_t stream, std::string_view payload) {
  const FrameHeader header{static_cast<uint32_t>(payload.size()), type, flags, stream};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
}

uint8_t EndFlag(bool last) { return last ? NGHTTP2_FLAG_END_STREAM : NGHTTP2_FLAG_NONE; }

}  // namespace

std::string ClientPreface() { return NGHTTP2_CLIENT_MAGIC + ServerPreface(); }

std::string ServerPreface() {
  const char setting[] = {0, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 0, 1, 0, 0};
  return Http2Frame(NGHTTP2_SETTINGS, 0, 0, {setting, sizeof setting});
}

std::string HeadersFrame(uint32_t stream, net::Headers headers, bool last) {
  std::string block;
  for (const auto& [name, value] : headers) {
    // HPACK's literal field with a new name.
    block += '\0';
    (block += static_cast<char>(name.size())) += name;
    (block += static_cast<char>(value.size())) += value;
  }
  return Http2Frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | EndFlag(last), stream, block);
}

std::string DataFrame(uint32_t stream, std::string_view bytes, bool last) {
  return Http2Frame(NGHTTP2_DATA, EndFlag(last), stream, bytes);
}

std::string CancelFrame(uint32_t stream) {
  return Http2Frame(NGHTTP2_RST_STREAM, 0, stream, std::string{0, 0, 0, NGHTTP2_CANCEL});
}

std::string PingFrame() { return Http2Frame(NGHTTP2_PING, 0, 0, "12345678"); }

Payloads PayloadsOf(std::string_view frames) {
  Payloads payloads;
  while (!frames.empty()) {
    FrameHeader header;
    QUORATE_CHECK(frames.size() >= sizeof header, "the output ends inside a frame");
    std::memcpy(static_cast<void*>(&header), frames.data(), sizeof header);
    const std::string_view payload = frames.substr(sizeof header, header.size);
    if (header.type == NGHTTP2_HEADERS) payloads.headers += payload;
    if (header.type == NGHTTP2_DATA) payloads.data += payload;
    frames.remove_prefix(sizeof header + payload.size());
  }
  return payloads;
}

std::string GrpcFrame(std::string_view message) {
  return net::NewGrpcFrame(message.size()).replace(net::kGrpcPrefixBytes, message.size(), message);
}

}  // namespace quorate::fuzz
