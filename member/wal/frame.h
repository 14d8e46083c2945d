// The unit of the log on disk. All integers are little-endian.
//
//   u32 length of the payload
//   u64 XXH3 of the payload
//   u32 low half of the XXH3 of the 12 bytes above, seeded with the file's salt plus the offset
//   the payload, with every byte XORed with a mask
//   zeros up to a multiple of 16 bytes
//
// The seed keeps a frame from being valid anywhere but in its place, so that neither a stored
// value nor another member's file can pass for one. The mask keeps a stored value that is all
// zeros from looking like a sector that was never written.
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
    // What a crash during the file's last write leaves.
    kTorn,
    kDamaged,
  };
  Kind kind;
  std::string payload;
  // Where the next frame starts, if this one is valid.
  uint64_t end = 0;
};

// Reads the frame at `offset` in the whole content of a file.
Frame DecodeFrame(std::string_view file, uint64_t salt, uint64_t offset);

}  // namespace quorate::wal
