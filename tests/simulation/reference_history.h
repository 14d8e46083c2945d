#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "member/common/api/event.pb.h"
#include "member/common/api/kv.pb.h"
#include "member/store/history.h"
#include "tests/simulation/context.h"

namespace quorate::simulation {

using store::Revision;

inline bool Same(const mvccpb::KeyValue& one, const mvccpb::KeyValue& other) {
  return one.SerializeAsString() == other.SerializeAsString();
}

// The one history that every member and every response must agree with.
//
// The members decide only which write comes next. The effect of the write is computed here, from
// the request. So if each response agrees with this history at its revision, and no response has a
// revision from before its request, the order of revisions proves linearizability.
class ReferenceHistory {
 public:
  // One transaction. It puts a unique value, by which its revision is recognised.
  struct Write {
    std::string key;
    std::string value;
    int64_t lease = 0;
    std::optional<Revision> if_modified_at;  // Of `key`. Zero if it must not exist.
    std::string deletes;                     // Another key, or none.

    Revision applied_at = 0;
    bool refused = false;  // Its client was told that it had no effect.
  };

  // The history of a restored cluster starts at a later revision, with the `inherited` keys.
  explicit ReferenceHistory(Context& context, Revision first_revision = 1,
                            const std::vector<const mvccpb::KeyValue*>& inherited = {});

  // A copy that ends at `revision`.
  ReferenceHistory RewoundTo(Revision revision) const;

  // No write that is registered from now on may be applied.
  void ForbidNewWrites() { allowed_writes_ = writes_.size(); }

  // Gives the write a unique value of at least `bytes`. The reference stays valid.
  Write& Register(Write write, size_t bytes);

  // Checks what the member has applied last, and records new revisions. Call it after each event on
  // the machine, and before checking one of its responses.
  void Follow(const Machine& machine);
  void Follow(std::span<const store::Event> applied, std::string_view member);

  // The newest revision that any member has applied.
  Revision revision() const { return first_revision_ + std::ssize(events_) - 1; }
  Revision first_revision() const { return first_revision_; }
  // The revision of the last write by a client. Zero if there was none.
  Revision last_write() const { return last_write_; }
  // The events include their previous values.
  const std::vector<mvccpb::Event>& EventsAt(Revision revision) const {
    return events_.at(revision - first_revision_);
  }
  // Null if the key did not exist then.
  const mvccpb::KeyValue* Find(const std::string& key, Revision at) const;
  Revision ModifiedAt(const std::string& key, Revision at) const;
  // In order of key.
  std::vector<const mvccpb::KeyValue*> All(Revision at) const;

 private:
  void RecordRevision(const store::Event& first);
  void RecordWrite(const std::string& value);
  void RecordLeaseExpiry(const std::string& key);
  mvccpb::KeyValue& AddEvent(mvccpb::Event::EventType type, const std::string& key);
  void Compare(std::string_view member, std::span<const store::Event> applied);

  Context& context_;
  std::deque<Write> writes_;
  size_t allowed_writes_ = SIZE_MAX;
  const Revision first_revision_;
  Revision last_write_ = 0;
  // By revision, from the first on. The first revision has a put for each inherited key.
  std::deque<std::vector<mvccpb::Event>> events_{1};
  // For each key, where its events are: the revision, and the position in that revision.
  std::map<std::string, std::map<Revision, size_t>> positions_;
  std::map<MemberId, uint64_t> followed_;
};

}  // namespace quorate::simulation
