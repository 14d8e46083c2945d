// The requests and responses of one cluster's clients. Nothing here comes from inside a member.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace quorate::linearizability {

// Of any unit, from one clock that all clients share.
using Time = int64_t;
using Revision = int64_t;

inline constexpr Time kNever = std::numeric_limits<Time>::max();

struct Range {
  std::string key;
  // Exclusive. Empty: the key alone.
  std::string end;

  bool Contains(const std::string& other) const {
    return end.empty() ? other == key : key <= other && other < end;
  }
};

struct Entry {
  std::string key;
  std::string value;
  Revision modified = 0;

  bool operator==(const Entry&) const = default;
};

// The key has this value or, if there is no value, this mod revision. Revision zero means a missing
// key.
struct Condition {
  std::string key;
  std::optional<std::string> value;
  Revision modified = 0;
};

struct Step {
  enum class Kind { kGet, kPut, kDelete };
  Kind kind;
  Range range;
  std::string value;
  // For a put. Empty means no lease.
  std::string lease;
};

// A transaction. A plain get, put or delete is one with a single step.
struct Request {
  std::vector<Condition> conditions;
  std::vector<Step> then;
  std::vector<Step> otherwise;
  // A serializable read, or one of a past revision: it need not be the latest.
  bool stale = false;
};

struct Reply {
  // The revision in the header, or the revision that a read asked for.
  Revision revision = 0;
  bool succeeded = true;
  // For each step that ran: what a get found, or a delete removed. A put has an empty list.
  std::vector<std::vector<Entry>> results;

  bool operator==(const Reply&) const = default;
};

struct Operation {
  std::string client;
  Time called = 0;
  Time returned = 0;
  Request request;
  // If unset, the outcome is unknown: the operation takes effect once at any later time, or never.
  std::optional<Reply> reply;
};

// A call that is not a transaction. It is answered with yes or no.
struct Call {
  enum class Kind {
    // About the lease `subject`, which is granted only once, for the time `number`. No: there is
    // no such lease.
    kGrant,
    kRenew,
    kProbe,
    kRevoke,
    kLeases,
    // About the key `subject`, which is the lock's name, a slash and the lease.
    kLock,
    kUnlock,
    // About the access of the user `subject`, which is given only once. Any way of taking it away
    // is a denial, such as a revocation or a new password.
    kAllow,
    kUse,
    kDeny,
    // A compaction to the revision `number`, a linearizable read of it, and a watch from it on.
    // No: it has been compacted.
    kCompact,
    kReread,
    kRewatch,
  };
  struct Answer {
    bool yes = false;
    // The revision in the header, or zero. For a watch that was refused, the compact revision.
    Revision revision = 0;
    std::vector<std::string> leases;
  };

  std::string client;
  Time called = 0;
  Time returned = 0;
  Kind kind{};
  std::string subject;
  int64_t number = 0;
  // If unset, the outcome is unknown.
  std::optional<Answer> answer;

  bool succeeded() const { return answer && answer->yes; }
  bool refused() const { return answer && !answer->yes; }
};

struct Change {
  std::string key;
  // Unset: it was deleted.
  std::optional<std::string> value;
  // Only the model knows it, so it is not compared.
  std::string lease;

  bool operator==(const Change& other) const { return key == other.key && value == other.value; }
};

// The events of one revision in one response. With none, it is a revision after which the client
// may resume: that of a progress notification, or of a response's header.
struct Delivery {
  Time time = 0;
  Revision revision = 0;
  std::vector<Change> changes;
};

struct Watch {
  std::string client;
  Range range;
  // The first revision that it must not miss.
  Revision from = 0;
  std::vector<Delivery> deliveries;
};

// The store begins with no keys at revision 1. The history holds every write, in any order.
struct History {
  std::vector<Operation> operations;
  std::vector<Watch> watches;
  std::vector<Call> calls;
};

}  // namespace quorate::linearizability
