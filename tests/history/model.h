#pragma once

#include <map>

#include "tests/history/history.h"

namespace quorate::history {

// The store as it would be on one machine that does one thing at a time.
class Model {
 public:
  struct Outcome {
    Reply reply;
    std::vector<Change> changes;
  };

  // What `request` would do now. No transaction may write a key twice.
  Outcome Try(const Request& request) const;
  // Moves to the next revision, unless there are no changes.
  void Apply(const std::vector<Change>& changes);

  Revision revision() const { return revision_; }

 private:
  bool Holds(const Condition& condition) const;

  std::map<std::string, Entry> entries_;
  Revision revision_ = 1;
};

}  // namespace quorate::history
