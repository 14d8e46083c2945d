#include "member/common/rpc/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "member/common/base/check.h"

namespace quorate::rpc {
namespace {

// zlib's way to ask for the gzip format.
constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kDefaultMemoryLevel = 8;

z_stream StreamOver(std::string_view input) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = input.size();
  return stream;
}

}  // namespace

std::string Gzip(std::string_view bytes) {
  z_stream stream = StreamOver(bytes);
  QUORATE_CHECK(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits,
                             kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) == Z_OK,
                "out of memory");
  std::string compressed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = compressed.size();
  const int result = deflate(&stream, Z_FINISH);
  QUORATE_CHECK(result == Z_STREAM_END, "cannot compress: result={}", result);
  compressed.resize(stream.total_out);
  deflateEnd(&stream);
  return compressed;
}

absl::StatusOr<std::string> Gunzip(std::string_view compressed, size_t limit) {
  z_stream stream = StreamOver(compressed);
  QUORATE_CHECK(inflateInit2(&stream, kGzipWindowBits) == Z_OK, "out of memory");
  const std::unique_ptr<z_stream, int (*)(z_streamp)> cleanup(&stream, inflateEnd);
  std::string bytes;
  std::array<char, 16 << 10> piece;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    const size_t size = piece.size() - stream.avail_out;
    if (size > limit - bytes.size()) {
      return absl::ResourceExhaustedError(
          fmt::format("grpc: received message after decompression larger than max {}", limit));
    }
    if (result != Z_OK && result != Z_STREAM_END) {
      return absl::InternalError(fmt::format("grpc: failed to decompress the message: {}",
                                             stream.msg != nullptr ? stream.msg : "it ends early"));
    }
    bytes.append(piece.data(), size);
    if (result != Z_STREAM_END) continue;
    if (stream.avail_in == 0) return bytes;
    inflateReset(&stream);
  }
}

}  // namespace quorate::rpc
