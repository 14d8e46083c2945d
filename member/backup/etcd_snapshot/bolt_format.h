// The layout of a bbolt database, which is what an etcd snapshot holds: a B+ tree of buckets, each
// a B+ tree of records. Numbers are little-endian, as on every machine that etcd supports in full.
#pragma once

#include <boost/endian/arithmetic.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace quorate::etcd_snapshot::bolt {

using U16 = boost::endian::little_uint16_t;
using U32 = boost::endian::little_uint32_t;
using U64 = boost::endian::little_uint64_t;

inline constexpr uint16_t kBranchPage = 0x01;
inline constexpr uint16_t kLeafPage = 0x02;
inline constexpr uint16_t kMetaPage = 0x04;
// Pages 0 and 1 each hold a Meta.
inline constexpr uint64_t kMetaPages = 2;
inline constexpr size_t kMaxKeyBytes = 32768;

// Starts a node. The node's elements follow, and then their keys and values.
struct PageHeader {
  U64 id = 0;
  U16 type = 0;
  U16 count = 0;
  // How many more pages the node takes. They have no header.
  U32 overflow = 0;
};

// In both kinds of element, `position` is the distance from the element to its key.
struct LeafElement {
  static constexpr uint32_t kIsBucket = 0x01;

  U32 flags = 0;
  U32 position = 0;
  U32 key_bytes = 0;
  U32 value_bytes = 0;
};

struct BranchElement {
  U32 position = 0;
  U32 key_bytes = 0;
  U64 child = 0;
};

inline constexpr size_t kElementBytes = 16;
static_assert(sizeof(LeafElement) == kElementBytes && sizeof(BranchElement) == kElementBytes);

// The value of a bucket's record. If `top_page` is zero, the bucket's only leaf follows inline.
struct BucketHeader {
  U64 top_page = 0;
  U64 sequence = 0;
};

template <typename Struct>
std::string_view BytesOf(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct Meta {
  static constexpr uint32_t kMagic = 0xED0CDAED;
  static constexpr uint32_t kVersion = 2;
  static constexpr uint64_t kNoFreelist = ~uint64_t{0};

  U32 magic = kMagic;
  U32 version = kVersion;
  U32 page_bytes = 0;
  U32 flags = 0;
  BucketHeader root;
  U64 freelist = kNoFreelist;
  U64 pages = 0;
  // If both metas are valid, the one with the later transaction applies.
  U64 transaction = 0;
  U64 checksum = 0;

  // FNV-1a of the other fields.
  uint64_t ComputeChecksum() const {
    uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : BytesOf(*this).substr(0, sizeof(Meta) - sizeof checksum)) {
      hash = (hash ^ byte) * 0x100000001b3;
    }
    return hash;
  }
};

}  // namespace quorate::etcd_snapshot::bolt
