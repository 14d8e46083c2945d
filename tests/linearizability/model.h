#pragma once

#include <map>

#include "tests/linearizability/history.h"

namespace quorate::linearizability {

// The sequential specification: the store on one machine that does one thing at a time.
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
  bool Has(const std::string& key) const { return entries_.contains(key); }
  // Of the keys with that prefix, the one that was created first. Empty if there is none.
  std::string Oldest(const std::string& prefix) const;
  // For each lease that has keys, the changes that its end would make now.
  std::map<std::string, std::vector<Change>> EndsOfLeases() const;

 private:
  bool Holds(const Condition& condition) const;

  std::map<std::string, Entry> entries_;
  std::map<std::string, Revision> created_;
  // By key.
  std::map<std::string, std::string> leases_;
  Revision revision_ = 1;
};

}  // namespace quorate::linearizability
