#pragma once

#include <map>
#include <memory>
#include <string>

#include "member/engine/engine.h"

namespace quorate::archive {

// Builds an engine's content from a snapshot and the changes after it, and writes each record once.
//
// The history only grows at its end, so it goes straight into the engine's final files. The other
// tables are small and change in any order, so they stay in memory until Install.
class RestoredContent final : public engine::Replacement {
 public:
  explicit RestoredContent(std::unique_ptr<Replacement> replacement)
      : replacement_(std::move(replacement)) {}

  // Only the history's keys must ascend.
  absl::Status Add(std::string_view key, std::string_view value) override;
  absl::Status Erase(std::string_view key);
  absl::Status Install() override;

 private:
  const std::unique_ptr<Replacement> replacement_;
  std::string last_of_history_;
  std::map<std::string, std::string> others_;
};

}  // namespace quorate::archive
