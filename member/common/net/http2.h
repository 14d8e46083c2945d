// What the server and the client of HTTP/2 both need around nghttp2.
#pragma once

#include <absl/container/inlined_vector.h>
#include <nghttp2/nghttp2.h>

#include <string_view>

namespace quorate::net {

using Fields = absl::InlinedVector<nghttp2_nv, 8>;

inline std::string_view AsText(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies the bytes, and only its C types make them mutable.
inline nghttp2_nv Field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

inline bool EndsStream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace quorate::net
