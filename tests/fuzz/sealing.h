#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/objects/sealed.h"
#include "tests/fuzz/input.h"

namespace quorate::fuzz {

inline void Seal(objects::Bucket& bucket, const std::string& key, std::string_view secret,
                 std::span<const std::string> frames) {
  objects::Sealer sealer(bucket, key, secret);
  for (const std::string& frame : frames) Must(sealer.Add(frame));
  Must(sealer.Finish());
}

}  // namespace quorate::fuzz
