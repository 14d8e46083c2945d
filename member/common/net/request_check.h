#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace quorate::net {

// Whether an HTTP/2 request is well formed (RFC 9113, 8.1 to 8.3). Each call returns false if not.
//
// nghttp2 has these checks, but only all together, and some of them refuse what etcd serves: any
// text in :authority, no :scheme, and the headers of HTTP/1 other than Connection.
class RequestCheck {
 public:
  bool TakeHeader(std::string_view name, std::string_view value);
  bool EndHeaders() const;
  bool TakeBody(size_t size);
  static bool TakeTrailer(std::string_view name, std::string_view value);
  bool EndRequest() const { return body_left_.value_or(0) == 0; }

 private:
  bool TakePseudoHeader(std::string_view name, std::string_view value);
  bool TakeLength(std::string_view value);

  // One bit for each pseudo-header.
  unsigned seen_ = 0;
  bool past_pseudo_headers_ = false;
  // If the request has a content-length.
  std::optional<uint64_t> body_left_;
};

}  // namespace quorate::net
