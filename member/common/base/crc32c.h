#pragma once

#include <boost/crc.hpp>

namespace quorate {

// The checksum of etcd's hashes.
using Crc32c = boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true>;

}  // namespace quorate
