#include "member/wal/frame.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <optional>

#include "member/common/base/check.h"
#include "member/common/base/hash.h"

namespace quorate::wal {
namespace {

namespace endian = boost::endian;

// Frames are aligned to their header's size, so that no header spans two sectors.
constexpr uint64_t kHeaderBytes = 16;
constexpr uint64_t kCheckedBytes = 12;
// The unit that a disk writes atomically.
constexpr uint64_t kSectorBytes = 512;
constexpr char kMask = '\xa5';

struct Header {
  uint64_t length;
  uint64_t checksum;
};

uint64_t RoundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

bool IsZero(std::string_view bytes) { return bytes.find_first_not_of('\0') == bytes.npos; }

void CopyMasked(std::string_view from, char* to) {
  size_t i = 0;
  // A loop of fixed length is one that the compiler vectorises.
  for (constexpr size_t kBlock = 32; i + kBlock <= from.size(); i += kBlock) {
    char block[kBlock];
    for (size_t j = 0; j < kBlock; ++j) block[j] = static_cast<char>(from[i + j] ^ kMask);
    std::copy_n(block, kBlock, to + i);
  }
  for (; i < from.size(); ++i) to[i] = static_cast<char>(from[i] ^ kMask);
}

uint32_t HeaderCheck(std::string_view header, uint64_t salt, uint64_t offset) {
  return static_cast<uint32_t>(Checksum(header.substr(0, kCheckedBytes), salt + offset));
}

std::optional<Header> ReadHeader(std::string_view file, uint64_t salt, uint64_t offset) {
  if (offset + kHeaderBytes > file.size()) return std::nullopt;
  const std::string_view header = file.substr(offset, kHeaderBytes);
  const auto* bytes = reinterpret_cast<const unsigned char*>(header.data());
  if (IsZero(header)) return std::nullopt;
  if (endian::load_little_u32(bytes + kCheckedBytes) != HeaderCheck(header, salt, offset)) {
    return std::nullopt;
  }
  return Header{endian::load_little_u32(bytes), endian::load_little_u64(bytes + 4)};
}

// Files only grow into zeros, so a sector that a write did not reach is zero or missing.
bool HasUnwrittenSector(std::string_view file, uint64_t begin, uint64_t end) {
  if (end > file.size()) return true;
  while (begin < end) {
    const uint64_t next = std::min(RoundUp(begin + 1, kSectorBytes), end);
    if (IsZero(file.substr(begin, next - begin))) return true;
    begin = next;
  }
  return false;
}

// A write starts only after the previous write was synced, so a later frame proves corruption.
bool HasLaterFrame(std::string_view file, uint64_t salt, uint64_t offset) {
  for (offset += kHeaderBytes; offset < file.size(); offset += kHeaderBytes) {
    if (ReadHeader(file, salt, offset)) return true;
  }
  return false;
}

}  // namespace

std::string EncodeFrame(std::string_view payload, uint64_t salt, uint64_t offset) {
  QUORATE_CHECK(payload.size() <= UINT32_MAX, "a frame of {} bytes", payload.size());
  std::string frame(RoundUp(kHeaderBytes + payload.size(), kHeaderBytes), '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(frame.data());
  endian::store_little_u32(bytes, static_cast<uint32_t>(payload.size()));
  endian::store_little_u64(bytes + 4, Checksum(payload));
  endian::store_little_u32(bytes + kCheckedBytes, HeaderCheck(frame, salt, offset));
  CopyMasked(payload, frame.data() + kHeaderBytes);
  return frame;
}

Frame DecodeFrame(std::string_view file, uint64_t salt, uint64_t offset) {
  if (offset >= file.size() || IsZero(file.substr(offset))) return {Frame::Kind::kEnd};
  const std::optional<Header> header = ReadHeader(file, salt, offset);
  const uint64_t end = offset + kHeaderBytes + (header ? header->length : 0);
  if (header && end <= file.size()) {
    std::string payload(header->length, '\0');
    CopyMasked(file.substr(offset + kHeaderBytes, header->length), payload.data());
    if (Checksum(payload) == header->checksum) {
      return {Frame::Kind::kValid, std::move(payload), RoundUp(end, kHeaderBytes)};
    }
  }
  const bool torn = HasUnwrittenSector(file, offset, end) && !HasLaterFrame(file, salt, offset);
  return {torn ? Frame::Kind::kTorn : Frame::Kind::kDamaged};
}

}  // namespace quorate::wal
