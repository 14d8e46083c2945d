// What a command that changes a cluster tells the user, before and meanwhile.
#pragma once

#include <set>

#include "operator/plugin/session.h"

namespace quorate::plugin {

inline constexpr Duration kFollowInterval = std::chrono::milliseconds(500);

// Says what could be lost, and asks unless --yes is given.
absl::Status Warn(const Session& session, const Options& options, const std::string& warning);

// Prints each step, and each thing that the operator waits for, once.
class ProgressPrinter {
 public:
  void Steps(const Json& steps);
  void Waiting(const std::string& message);
  // Says so only if that takes long.
  void AwaitingOperator();

  Duration elapsed() const { return SystemClock().Now() - start_; }

 private:
  void PrintOnce(const std::string& line);

  const Instant start_ = SystemClock().Now();
  std::set<std::string> printed_;
};

}  // namespace quorate::plugin
