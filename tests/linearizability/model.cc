#include "tests/linearizability/model.h"

#include <algorithm>

namespace quorate::linearizability {

bool Model::Holds(const Condition& condition) const {
  const auto found = entries_.find(condition.key);
  if (found == entries_.end()) return !condition.value && condition.modified == 0;
  const Entry& entry = found->second;
  return condition.value ? entry.value == *condition.value : entry.modified == condition.modified;
}

Model::Outcome Model::Try(const Request& request) const {
  Outcome outcome;
  auto& [reply, changes] = outcome;
  reply.succeeded = std::ranges::all_of(request.conditions, [&](auto& one) { return Holds(one); });
  // A step sees what the earlier ones did.
  std::map<std::string, Entry> entries = entries_;
  for (const auto& [kind, range, value, lease] :
       reply.succeeded ? request.then : request.otherwise) {
    std::vector<Entry>& found = reply.results.emplace_back();
    if (kind == Step::Kind::kPut) {
      entries[range.key] = {range.key, value, revision_ + 1};
      changes.push_back({range.key, value, lease});
      continue;
    }
    for (const auto& [key, entry] : entries) {
      if (range.Contains(key)) found.push_back(entry);
    }
    if (kind == Step::Kind::kGet) continue;
    for (const Entry& entry : found) {
      entries.erase(entry.key);
      changes.push_back({entry.key, std::nullopt});
    }
  }
  reply.revision = changes.empty() ? revision_ : revision_ + 1;
  return outcome;
}

void Model::Apply(const std::vector<Change>& changes) {
  if (!changes.empty()) ++revision_;
  for (const auto& [key, value, lease] : changes) {
    leases_.erase(key);
    if (value) {
      entries_[key] = {key, *value, revision_};
      created_.try_emplace(key, revision_);
      if (!lease.empty()) leases_[key] = lease;
    } else {
      entries_.erase(key);
      created_.erase(key);
    }
  }
}

std::string Model::Oldest(const std::string& prefix) const {
  std::string oldest;
  for (const auto& [key, created] : created_) {
    if (key.starts_with(prefix) && (oldest.empty() || created < created_.at(oldest))) oldest = key;
  }
  return oldest;
}

std::map<std::string, std::vector<Change>> Model::EndsOfLeases() const {
  std::map<std::string, std::vector<Change>> ends;
  for (const auto& [key, lease] : leases_) ends[lease].push_back({key, std::nullopt});
  return ends;
}

}  // namespace quorate::linearizability
