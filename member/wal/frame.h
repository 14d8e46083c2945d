// The unit in which the WAL is written. All integers are little-endian.
//
//   u32  length of the payload
//   u64  XXH3 of the payload
//   u32  low half of the XXH3 of the 12 bytes above, seeded with the file's salt plus the offset
//        the payload, with every byte XORed with a mask
//        zeros up to a multiple of 16 bytes
//
// Because of the seed, a frame is valid only at its own offset in its own file. So neither a stored
// value nor another member's file can be mistaken for a frame. Because of the mask, a stored value
// of all zeros does not look like a sector that was never written.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace quorate::wal {

std::string EncodeFrame(std::string_view payload, uint64_t salt, uint64_t offset);

struct Frame {
  enum class Kind {
    kValid,
    // Nothing but zeros from here on.
    kEnd,
    // A partial write, as left by a crash during the file's last write.
    kTorn,
    kDamaged,
  };
  Kind kind;
  std::string payload;
  // Where the next frame starts, if this one is valid.
  uint64_t end = 0;
};

// Reads the frame at `offset`. `file` is the complete content of the file.
Frame DecodeFrame(std::string_view file, uint64_t salt, uint64_t offset);

}  // namespace quorate::wal
