#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "member/common/base/status.h"
#include "member/common/net/http1_head.h"

namespace quorate::net {

// Takes the body of an HTTP/1 request out of its framing. No I/O.
//
// Every line of a chunked body must end with CRLF, because proxies disagree about any other end.
// Chunk extensions and trailers are dropped.
class BodyDecoder {
 public:
  explicit BodyDecoder(const RequestHead& head);

  // Appends to `body`, and returns how many of `bytes` were consumed. Pass the rest again, with
  // more appended. After an error, close the connection.
  absl::StatusOr<size_t> Decode(std::string_view bytes, std::string& body);
  bool done() const { return next_ == Part::kNothing; }

 private:
  enum class Part { kChunkSize, kData, kEndOfChunk, kTrailer, kNothing };

  absl::Status TakeLine(std::string_view line);
  absl::Status TakeChunkSize(std::string_view line);

  const bool chunked_;
  Part next_;
  // What is left of the current chunk, or of the whole body.
  uint64_t data_left_;
  // The bytes of framing that the data has not justified.
  uint64_t overhead_ = 0;
};

}  // namespace quorate::net
