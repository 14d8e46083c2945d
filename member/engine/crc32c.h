#pragma once

#include <isa-l/crc.h>

#include <cstdint>
#include <string_view>

namespace quorate::engine {

// The checksum of etcd's hashes, and of RocksDB's MANIFEST.
class Crc32c {
 public:
  // Takes less than 2 GiB at a time.
  void Add(std::string_view bytes) {
    // ISA-L does not change the bytes.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
    state_ = crc32_iscsi(data, static_cast<int>(bytes.size()), state_);
  }
  uint32_t checksum() const { return ~state_; }

 private:
  uint32_t state_ = 0xffffffff;
};

}  // namespace quorate::engine
