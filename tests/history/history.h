// What the clients of one cluster asked and were told. Nothing here comes from inside a member.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace quorate::history {

// Of any unit, from one clock that all clients share.
using Time = int64_t;
using Revision = int64_t;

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

// The key has this value or, without one, was last modified then. Zero stands for a missing key.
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
  // The header's, or the one that a read asked for.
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
  // Without one the outcome is unknown: it takes effect once at any later time, or never.
  std::optional<Reply> reply;
};

struct Change {
  std::string key;
  // Unset: it was deleted.
  std::optional<std::string> value;

  bool operator==(const Change&) const = default;
};

// The events of one revision in one response. With none, it is a progress notification.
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

// It begins with no keys at revision 1, and holds every write, in any order.
struct History {
  std::vector<Operation> operations;
  std::vector<Watch> watches;
};

}  // namespace quorate::history
