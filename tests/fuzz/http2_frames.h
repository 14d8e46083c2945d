// Just enough HTTP/2 to talk to our own ends of it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "member/common/net/exchange.h"

namespace quorate::fuzz {

// The connection preface of a client, and of a server.
std::string ClientPreface();
std::string ServerPreface();
// Names and values must be under 127 bytes. `last` ends the stream.
std::string HeadersFrame(uint32_t stream, net::Headers headers, bool last);
std::string DataFrame(uint32_t stream, std::string_view bytes, bool last);
std::string CancelFrame(uint32_t stream);
std::string PingFrame();

// The payloads of the frames of each kind, joined.
struct Payloads {
  std::string headers;
  std::string data;

  bool operator==(const Payloads&) const = default;
};
Payloads PayloadsOf(std::string_view frames);

// With gRPC's prefix.
std::string GrpcFrame(std::string_view message);

}  // namespace quorate::fuzz
