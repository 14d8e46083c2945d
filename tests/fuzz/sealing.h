#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/backup/bucket/framed_object.h"
#include "tests/fuzz/input.h"

namespace quorate::fuzz {

inline void Seal(bucket::Bucket& bucket, const std::string& key, std::string_view secret,
                 std::span<const std::string> frames) {
  bucket::FrameWriter sealer(bucket, key, secret);
  for (const std::string& frame : frames) Must(sealer.Add(frame));
  Must(sealer.Finish());
}

}  // namespace quorate::fuzz
