#include "member/common/net/http1_body.h"

#include <algorithm>
#include <charconv>

namespace quorate::net {
namespace {

// The limits of Go's net/http.
constexpr size_t kMaxChunkLineBytes = 4096;
constexpr size_t kMaxSizeDigits = 16;
constexpr uint64_t kMaxFramingOverhead = 16 << 10;
constexpr uint64_t kFreeBytesPerChunk = 16;

}  // namespace

BodyDecoder::BodyDecoder(const RequestHead& head)
    : chunked_(head.chunked),
      next_(head.length > 0 ? Part::kData : Part::kNothing),
      data_left_(head.length) {
  if (chunked_) next_ = Part::kChunkSize;
}

absl::StatusOr<size_t> BodyDecoder::Decode(std::string_view bytes, std::string& body) {
  std::string_view rest = bytes;
  while (!done() && !rest.empty()) {
    if (next_ == Part::kData) {
      const std::string_view data = rest.substr(0, data_left_);
      body.append(data);
      rest.remove_prefix(data.size());
      data_left_ -= data.size();
      if (data_left_ == 0) next_ = chunked_ ? Part::kEndOfChunk : Part::kNothing;
      continue;
    }
    const size_t end = rest.substr(0, kMaxChunkLineBytes).find('\n');
    if (end == std::string_view::npos) {
      if (rest.size() < kMaxChunkLineBytes) break;
      return absl::InvalidArgumentError("a line of the chunked body is too long");
    }
    if (end == 0 || rest.find('\r') != end - 1) {
      return absl::InvalidArgumentError("a line of the chunked body does not end with CRLF");
    }
    overhead_ += end + 1;
    QUORATE_RETURN_IF_ERROR(TakeLine(rest.substr(0, end - 1)));
    if (overhead_ > kMaxFramingOverhead) {
      return absl::InvalidArgumentError("the chunk extensions or trailers are too large");
    }
    rest.remove_prefix(end + 1);
  }
  return bytes.size() - rest.size();
}

absl::Status BodyDecoder::TakeLine(std::string_view line) {
  if (next_ == Part::kChunkSize) return TakeChunkSize(line);
  if (next_ == Part::kEndOfChunk) {
    next_ = Part::kChunkSize;
    return line.empty() ? absl::OkStatus()
                        : absl::InvalidArgumentError("a chunk is longer than its size");
  }
  if (line.empty()) next_ = Part::kNothing;
  const bool folded = line.starts_with(' ') || line.starts_with('\t');
  const bool blank = line.find_first_not_of(" \t") == std::string_view::npos;
  return line.empty() || (folded && !blank) || IsFieldLine(line)
             ? absl::OkStatus()
             : absl::InvalidArgumentError("a trailer is malformed");
}

absl::Status BodyDecoder::TakeChunkSize(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  const std::string_view digits = line.substr(0, line.find(';'));
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), data_left_, 16);
  if (error != std::errc() || end != digits.end() || digits.size() > kMaxSizeDigits) {
    return absl::InvalidArgumentError("a chunk's size is not a hexadecimal number");
  }
  overhead_ -= std::min(overhead_, kFreeBytesPerChunk + 2 * std::min(data_left_, overhead_));
  next_ = data_left_ == 0 ? Part::kTrailer : Part::kData;
  return absl::OkStatus();
}

}  // namespace quorate::net
