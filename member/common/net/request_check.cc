#include "member/common/net/request_check.h"

#include <nghttp2/nghttp2.h>

#include <charconv>

namespace quorate::net {
namespace {

constexpr unsigned kMethodBit = 1;
constexpr unsigned kSchemeBit = 2;
constexpr unsigned kPathBit = 4;
constexpr unsigned kAuthorityBit = 8;
constexpr unsigned kRequiredBits = kMethodBit | kPathBit;

bool Passes(int (*check)(const uint8_t*, size_t), std::string_view text) {
  return check(reinterpret_cast<const uint8_t*>(text.data()), text.size()) != 0;
}

bool IsRegularField(std::string_view name, std::string_view value) {
  return !name.starts_with(':') && Passes(nghttp2_check_header_name, name) &&
         Passes(nghttp2_check_header_value, value) && name != "connection";
}

// Zero if there is no such pseudo-header, or it cannot have that value.
unsigned PseudoHeaderBit(std::string_view name, std::string_view value) {
  if (name == ":method") return Passes(nghttp2_check_method, value) ? kMethodBit : 0;
  if (name == ":path") return Passes(nghttp2_check_path, value) ? kPathBit : 0;
  if (!Passes(nghttp2_check_header_value, value)) return 0;
  if (name == ":scheme") return kSchemeBit;
  return name == ":authority" ? kAuthorityBit : 0;
}

}  // namespace

bool RequestCheck::TakeHeader(std::string_view name, std::string_view value) {
  if (name.starts_with(':')) return TakePseudoHeader(name, value);
  past_pseudo_headers_ = true;
  return name == "content-length" ? TakeLength(value) : IsRegularField(name, value);
}

bool RequestCheck::TakePseudoHeader(std::string_view name, std::string_view value) {
  const unsigned bit = PseudoHeaderBit(name, value);
  if (past_pseudo_headers_ || bit == 0 || (seen_ & bit) != 0) return false;
  seen_ |= bit;
  return true;
}

bool RequestCheck::TakeLength(std::string_view value) {
  const std::optional<uint64_t> earlier = body_left_;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), body_left_.emplace());
  return error == std::errc() && end == value.end() && (!earlier || earlier == body_left_);
}

bool RequestCheck::EndHeaders() const { return (seen_ & kRequiredBits) == kRequiredBits; }

bool RequestCheck::TakeBody(size_t size) {
  if (!body_left_) return true;
  if (size > *body_left_) return false;
  *body_left_ -= size;
  return true;
}

bool RequestCheck::TakeTrailer(std::string_view name, std::string_view value) {
  return IsRegularField(name, value);
}

}  // namespace quorate::net
