#include "tests/linearizability/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "tests/linearizability/compactions.h"
#include "tests/linearizability/lifetimes.h"
#include "tests/linearizability/locks.h"
#include "tests/linearizability/model.h"
#include "tests/linearizability/text.h"
#include "tests/linearizability/violation.h"

namespace quorate::linearizability {
namespace {

constexpr int kMaxDeadEnds = 100'000;

std::string Quote(const Watch& watch, const Delivery& delivery) {
  return fmt::format("{}: {}", ToText(watch), ToText(delivery));
}

// Whether its reply claims a new revision.
bool Wrote(const Operation& operation) {
  const auto& [revision, succeeded, results] = *operation.reply;
  const std::vector<Step>& steps = succeeded ? operation.request.then : operation.request.otherwise;
  for (size_t i = 0; i < std::min(steps.size(), results.size()); ++i) {
    if (steps[i].kind == Step::Kind::kPut) return true;
    if (steps[i].kind == Step::Kind::kDelete && !results[i].empty()) return true;
  }
  return false;
}

bool MayWrite(const Request& request, const std::string& key) {
  const auto writes = [&](const Step& step) {
    return step.kind != Step::Kind::kGet && step.range.Contains(key);
  };
  return std::ranges::any_of(request.then, writes) ||
         std::ranges::any_of(request.otherwise, writes);
}

// The first time that any client saw a revision, or a later revision.
struct Sighting {
  Time time = kNever;
  const Operation* operation = nullptr;
  const Watch* watch = nullptr;
  const Delivery* delivery = nullptr;
  const Call* call = nullptr;

  std::string Text() const {
    if (call != nullptr) return ToText(*call);
    return operation ? ToText(*operation) : Quote(*watch, *delivery);
  }
};

// All that clients were told of one revision.
struct Facts {
  const Operation* writer = nullptr;
  std::vector<const Operation*> readers;
  std::vector<const Call*> calls;
  // Puts that were read later, and by whom.
  std::map<std::string, std::pair<std::string, const Operation*>> puts;
  std::map<const Watch*, const Delivery*> deliveries;
  Sighting first;
};

// Gives each revision that no reply accounts for an operation of its own, out of those that fit it.
// This is bipartite matching by augmenting paths.
class Assignment {
 public:
  using Candidates = std::vector<const Operation*>;

  bool Add(Revision revision, Candidates candidates) {
    candidates_[revision] = std::move(candidates);
    std::set<const Operation*> tried;
    return Place(revision, tried);
  }

  void DropAfter(Revision revision) {
    std::erase_if(taken_, [&](const auto& pair) { return pair.second > revision; });
  }

 private:
  bool Place(Revision revision, std::set<const Operation*>& tried) {
    for (const Operation* operation : candidates_[revision]) {
      if (!tried.insert(operation).second) continue;
      if (taken_.contains(operation) && !Place(taken_[operation], tried)) continue;
      taken_[operation] = revision;
      return true;
    }
    return false;
  }

  std::map<Revision, Candidates> candidates_;
  std::map<const Operation*, Revision> taken_;
};

class Checker {
 public:
  explicit Checker(const History& history)
      : history_(history),
        leases_(Lifetimes::OfLeases(history.calls)),
        locks_(history.calls, leases_) {}

  absl::Status Run() {
    for (const Operation& operation : history_.operations) QUORATE_RETURN_IF_ERROR(File(operation));
    for (const Watch& watch : history_.watches) QUORATE_RETURN_IF_ERROR(File(watch));
    for (const Call& call : history_.calls) File(call);
    QUORATE_RETURN_IF_ERROR(CheckRealTime());
    QUORATE_RETURN_IF_ERROR(leases_.Check());
    QUORATE_RETURN_IF_ERROR(locks_.CheckExclusion());
    QUORATE_RETURN_IF_ERROR(Lifetimes::OfAccess(history_.calls).Check());
    QUORATE_RETURN_IF_ERROR(CheckCompactions(history_.calls));
    if (Extend(Model())) return absl::OkStatus();
    if (dead_ends_ < kMaxDeadEnds) return furthest_failure_;
    return absl::ResourceExhaustedError(
        fmt::format("gave up; the best order fails so: {}", Message(furthest_failure_)));
  }

 private:
  struct Option {
    std::vector<Change> changes;
    Assignment::Candidates operations;
    // A lease or a lock may have created this revision, so it uses up no operation.
    bool free = false;
  };

  void Note(Revision revision, const Sighting& sighting) {
    Sighting& first = facts_[revision].first;
    if (sighting.time < first.time) first = sighting;
  }

  absl::Status File(const Operation& operation) {
    if (!operation.reply) {
      unknown_.push_back(&operation);
      return absl::OkStatus();
    }
    const Revision revision = operation.reply->revision;
    const bool wrote = Wrote(operation);
    if (revision < (wrote ? 2 : 1)) return Violation("no such revision", {ToText(operation)});
    Note(revision, {.time = operation.returned, .operation = &operation});
    Facts& facts = facts_[revision];
    if (!wrote) {
      facts.readers.push_back(&operation);
    } else if (const Operation* other = std::exchange(facts.writer, &operation)) {
      return Violation("two writes got one revision", {ToText(*other), ToText(operation)});
    }
    for (const std::vector<Entry>& found : operation.reply->results) {
      for (const auto& [key, value, modified] : found) {
        if (modified <= revision) facts_[modified].puts.try_emplace(key, value, &operation);
      }
    }
    return absl::OkStatus();
  }

  void File(const Call& call) {
    if (!call.succeeded() || call.answer->revision == 0) return;
    Note(call.answer->revision, {.time = call.returned, .call = &call});
    if (call.kind != Call::Kind::kRewatch) facts_[call.answer->revision].calls.push_back(&call);
  }

  absl::Status File(const Watch& watch) {
    Revision through = std::max<Revision>(watch.from - 1, 1);
    for (const Delivery& delivery : watch.deliveries) {
      if (!delivery.changes.empty()) {
        if (delivery.revision <= through) {
          return Violation(fmt::format("a watch went back after revision {}", through),
                           {Quote(watch, delivery)});
        }
        facts_[delivery.revision].deliveries[&watch] = &delivery;
      }
      Note(delivery.revision, {.time = delivery.time, .watch = &watch, .delivery = &delivery});
      through = std::max(through, delivery.revision);
    }
    watched_through_.emplace_back(&watch, through);
    return absl::OkStatus();
  }

  absl::Status CheckRealTime() {
    Sighting later;
    for (auto each = facts_.rbegin(); each != facts_.rend(); ++each) {
      Facts& facts = each->second;
      for (const Operation* reader : facts.readers) {
        if (reader->request.stale || reader->called <= later.time) continue;
        return Violation("an operation missed a revision that was seen before it was called",
                         {later.Text(), ToText(*reader)});
      }
      for (const Call* call : facts.calls) {
        if (call->called <= later.time) continue;
        return Violation("a call missed a revision that was seen before it was made",
                         {later.Text(), ToText(*call)});
      }
      if (later.time < facts.first.time) facts.first = later;
      later = facts.first;
      if (facts.writer != nullptr && facts.writer->called > later.time) {
        return Violation("a write got a revision that had been reached before it was called",
                         {later.Text(), ToText(*facts.writer)});
      }
    }
    return absl::OkStatus();
  }

  // Whether some order leads from `model` to the last revision that anyone heard of.
  bool Extend(Model model) {
    while (true) {
      const Revision next = model.revision() + 1;
      for (const Operation* reader : At(model.revision()).readers) {
        if (!Passes(next, CheckReply(*reader, model.Try(reader->request).reply))) return false;
      }
      if (!Passes(next, CheckLeasesAndLocks(model))) return false;
      if (facts_.lower_bound(next) == facts_.end()) return true;
      if (const Operation* writer = At(next).writer) {
        const auto [reply, changes] = model.Try(writer->request);
        if (!Passes(next, CheckReply(*writer, reply))) return false;
        if (!Passes(next, CheckWatches(next, changes))) return false;
        model.Apply(changes);
        continue;
      }
      std::vector<Option> options = Options(model);
      if (options.empty()) return Passes(next, Unexplained(next));
      // The last option needs no backtracking, which keeps the stack shallow.
      for (; options.size() > 1; options.pop_back()) {
        Model branch = model;
        if (Choose(options.back(), branch) && Extend(std::move(branch))) return true;
        if (++dead_ends_ >= kMaxDeadEnds) return false;
        assignment_.DropAfter(model.revision());
      }
      if (!Choose(options.back(), model)) return false;
    }
  }

  absl::Status CheckLeasesAndLocks(const Model& model) const {
    for (const Call* call : At(model.revision()).calls) {
      QUORATE_RETURN_IF_ERROR(Locks::CheckAnswer(*call, model));
    }
    for (const auto& [lease, changes] : model.EndsOfLeases()) {
      const Call* end = leases_.EndedBy(lease);
      if (end == nullptr || end->answer->revision > model.revision()) continue;
      return Violation(fmt::format("at revision {}, key {} outlived its lease {}", model.revision(),
                                   changes.front().key, lease),
                       {ToText(*end)});
    }
    return absl::OkStatus();
  }

  // The ways in which operations of unknown outcome, leases and locks may have created the next
  // revision.
  std::vector<Option> Options(const Model& model) const {
    const Revision next = model.revision() + 1;
    const Time deadline = facts_.lower_bound(next)->second.first.time;
    std::vector<Option> options;
    const auto offer = [&](const std::vector<Change>& changes, const Operation* operation) {
      const auto is_made = [&](const auto& put) {
        return std::ranges::count(changes, Change{put.first, put.second.first}) > 0;
      };
      if (changes.empty() || !std::ranges::all_of(At(next).puts, is_made)) return;
      if (Contradiction(next, changes) != nullptr) return;
      auto same = std::ranges::find_if(options, [&](const Option& option) {
        return option.changes == changes &&
               std::ranges::equal(option.changes, changes, {}, &Change::lease, &Change::lease);
      });
      if (same == options.end()) same = options.insert(same, {changes, {}});
      same->free |= operation == nullptr;
      if (operation != nullptr) same->operations.push_back(operation);
    };
    // One key that a watch saw rules out most candidates, at far less cost than trying them.
    const auto& seen = At(next).deliveries;
    const std::string* key = seen.empty() ? nullptr : &seen.begin()->second->changes.front().key;
    for (const Operation* operation : unknown_) {
      if (operation->called > deadline || (key && !MayWrite(operation->request, *key))) continue;
      offer(model.Try(operation->request).changes, operation);
    }
    for (const auto& [lease, changes] : model.EndsOfLeases()) {
      if (leases_.EarliestEnd(lease) <= deadline) offer(changes, nullptr);
    }
    for (const Change& change : locks_.PossibleChanges(model, deadline)) {
      if (key == nullptr || change.key == *key) offer({change}, nullptr);
    }
    return options;
  }

  bool Choose(const Option& option, Model& model) {
    model.Apply(option.changes);
    if (option.free || assignment_.Add(model.revision(), option.operations)) return true;
    return Passes(model.revision(), Violation(fmt::format("revision {} needs an operation to take "
                                                          "effect twice",
                                                          model.revision()),
                                              {ToText(*option.operations.front())}));
  }

  static absl::Status CheckReply(const Operation& operation, const Reply& due) {
    if (*operation.reply == due) return absl::OkStatus();
    return Violation("a reply does not follow from the writes before it",
                     {ToText(operation), "the model answers " + ToText(due)});
  }

  // A watch that did not get its part of `changes` as `revision`, if there is one.
  const Watch* Contradiction(Revision revision, const std::vector<Change>& changes) const {
    for (const auto& [watch, through] : watched_through_) {
      if (revision < watch->from || revision > through) continue;
      std::vector<Change> due = changes;
      std::erase_if(due, [&range = watch->range](auto& one) { return !range.Contains(one.key); });
      if (Delivered(*watch, revision) != due) return watch;
    }
    return nullptr;
  }

  absl::Status CheckWatches(Revision revision, const std::vector<Change>& changes) const {
    const Watch* watch = Contradiction(revision, changes);
    if (watch == nullptr) return absl::OkStatus();
    return Violation(fmt::format("a watch did not get the changes of revision {}", revision),
                     {ToText(*At(revision).writer), Testimony(*watch, revision)});
  }

  absl::Status Unexplained(Revision revision) const {
    std::vector<std::string> evidence = {facts_.lower_bound(revision)->second.first.Text()};
    for (const auto& [key, put] : At(revision).puts) evidence.push_back(ToText(*put.second));
    for (const auto& [watch, through] : watched_through_) {
      if (watch->from <= revision && revision <= through) {
        evidence.push_back(Testimony(*watch, revision));
      }
    }
    return Violation(fmt::format("no operation can have made revision {}", revision), evidence);
  }

  std::string Testimony(const Watch& watch, Revision revision) const {
    return fmt::format("{} got [{}]", ToText(watch), ToText(Delivered(watch, revision)));
  }

  std::vector<Change> Delivered(const Watch& watch, Revision revision) const {
    const auto& deliveries = At(revision).deliveries;
    const auto found = deliveries.find(&watch);
    return found == deliveries.end() ? std::vector<Change>() : found->second->changes;
  }

  const Facts& At(Revision revision) const {
    const auto found = facts_.find(revision);
    return found == facts_.end() ? no_facts_ : found->second;
  }

  // Of all the orders that fail, the one that came furthest is the likeliest to show the cause.
  bool Passes(Revision revision, const absl::Status& status) {
    if (!status.ok() && revision > furthest_) {
      furthest_ = revision;
      furthest_failure_ = status;
    }
    return status.ok();
  }

  const History& history_;
  const Lifetimes leases_;
  const Locks locks_;
  const Facts no_facts_;
  std::map<Revision, Facts> facts_;
  std::vector<const Operation*> unknown_;
  std::vector<std::pair<const Watch*, Revision>> watched_through_;
  Assignment assignment_;
  int dead_ends_ = 0;
  Revision furthest_ = 0;
  absl::Status furthest_failure_;
};

}  // namespace

absl::Status Check(const History& history) { return Checker(history).Run(); }

}  // namespace quorate::linearizability
