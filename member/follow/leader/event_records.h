#pragma once

#include "member/common/api/follow_command.pb.h"
#include "member/common/api/watch.pb.h"
#include "member/common/base/status.h"
#include "member/store/key_entry.h"

namespace quorate::follow {

// Turns the responses of a watch on all keys into the records that the source has stored, in whole
// revisions. No I/O.
class EventRecords {
 public:
  // The watch starts at the revision `first`.
  explicit EventRecords(store::Revision first) : next_{first} {}

  // Fails with OutOfRange if the watch cannot give the next revision. The revisions before that can
  // still be taken.
  absl::Status Add(const etcdserverpb::WatchResponse& response);

  // The size of the complete revisions.
  size_t bytes() const { return bytes_; }

  api::SourceChanges Take();

 private:
  absl::Status Add(const mvccpb::Event& event);
  void EndRevision();

  store::KeyChange next_;
  // The revision that may go on in the next fragment.
  api::SourceChanges open_;
  size_t open_bytes_ = 0;
  api::SourceChanges complete_;
  size_t bytes_ = 0;
  bool first_ = true;
};

}  // namespace quorate::follow
