#pragma once

#include "member/common/base/uncached_file.h"

namespace rocksdb {
class DB;
}

namespace quorate::engine {

// Engine::Scrub for RocksDB: checks the table files, the MANIFEST and CURRENT. It pins no file, and
// passes over those that compactions delete meanwhile.
absl::Status ScrubRocksFiles(rocksdb::DB& db, ReadThrottle throttle);

}  // namespace quorate::engine
