// For the folder of an open database. RocksDB deletes obsolete files in the background, so a file
// may be gone when its turn comes.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>

namespace quorate::engine {

inline void CopyWhatStays(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::filesystem::create_directories(to);
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(from, error)) {
    if (entry.is_directory(error)) {
      CopyWhatStays(entry, to / entry.path().filename());
    } else {
      std::filesystem::copy(entry, to, error);
    }
    EXPECT_TRUE(!error || error == std::errc::no_such_file_or_directory) << error.message();
  }
}

inline uint64_t SizeOfWhatStays(const std::filesystem::path& folder) {
  uint64_t total = 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const uint64_t bytes =
        entry.is_directory(error) ? SizeOfWhatStays(entry) : entry.file_size(error);
    if (!error) total += bytes;
  }
  return total;
}

}  // namespace quorate::engine
