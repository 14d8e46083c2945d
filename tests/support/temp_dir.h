#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "member/common/base/check.h"

namespace quorate {

// A new directory, removed with all that is in it at the end of the scope.
class TempDir {
 public:
  TempDir() { QUORATE_CHECK(mkdtemp(path_.data()) != nullptr, "cannot create {}", path_); }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "quorate-XXXXXX";
};

}  // namespace quorate
