#pragma once

#include <map>
#include <string>
#include <vector>

#include "member/common/commands/context.h"
#include "member/common/commands/undelete_plan.h"

namespace quorate::commands {

// Prints what `undelete` does, as it does it.
class UndeleteReport {
 public:
  UndeleteReport(const Context& context, bool dry_run) : context_(context), dry_run_(dry_run) {}

  absl::Status Begin(int64_t revision, bool archived);
  void Add(const mvccpb::KeyValue& past, KeyPlan plan);
  absl::Status Flush();
  absl::Status End(bool succeeded);

  bool empty() const { return counts_.empty(); }

 private:
  struct Key {
    std::string key;
    size_t bytes;
    int64_t past_lease;
    KeyPlan plan;
  };

  std::string Summary() const;
  std::string JsonSummary(bool succeeded) const;

  const Context& context_;
  const bool dry_run_;
  int64_t revision_ = 0;
  bool archived_ = false;
  // Those that are not printed yet. Unchanged keys are only counted.
  std::vector<Key> keys_;
  std::vector<size_t> widths_;
  std::map<Outcome, uint64_t> counts_;
};

}  // namespace quorate::commands
