#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <string>
#include <vector>

#include "member/watch/pages.h"
#include "member/watch/protocol.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::watch {

// One revision's events for one watcher, where they are too large to hold at once: a small delete
// can end any number of large values. They are read and sent a piece at a time, as fast as the
// stream takes them. The pieces are fragments if the watcher asked for those, and else the parts of
// one response, so the stream must carry nothing else meanwhile.
//
// It does not refer to the watcher, which may be cancelled before the response ends.
class LargeResponse : public std::enable_shared_from_this<LargeResponse> {
 public:
  // Encoded fields of a WatchResponse.
  struct Envelope {
    std::string header;
    // For fragments before the last.
    std::string earlier_header;
    std::string id;
  };

  // `first` is the position in `page` of the revision's first event for the watcher. Fragments stay
  // below `fragment_bytes` where they can. `on_sent` is called after each piece, and may drop
  // the owner's reference. Nothing is sent or called once the owner has dropped it.
  LargeResponse(replica::Replica& replica, Outlet& outlet, const Watcher& watcher,
                std::shared_ptr<const Page> page, size_t first, Envelope envelope,
                size_t fragment_bytes, absl::AnyInvocable<void()> on_sent);

  // Starts on the next piece, unless one is under way or the outlet is congested. It never calls
  // back at once. If compaction has taken the values by then, the outlet is aborted.
  void Continue();

  bool done() const { return !reading_ && !InRevision(position_); }

 private:
  struct Piece;

  bool InRevision(size_t position) const;
  // The first position from `position` on whose event the watcher wants, or the revision's end.
  size_t NextWanted(size_t position) const;
  const store::KeyChange* ReplacedBy(const Event& event) const;
  size_t SizeOf(const Event& event) const;
  std::shared_ptr<Piece> TakePiece();
  void Send(std::string events);

  replica::Replica& replica_;
  Outlet& outlet_;
  const std::string key_;
  const std::string range_end_;
  const Style style_;
  const bool fragments_;
  const std::shared_ptr<const Page> page_;
  const Revision revision_;
  const Envelope envelope_;
  const size_t piece_bytes_;
  // Compaction had not hidden the replaced values when the size was worked out.
  const bool with_values_;
  absl::AnyInvocable<void()> on_sent_;
  size_t position_;
  // Of the whole response, and of the pieces so far.
  size_t size_;
  size_t sent_ = 0;
  bool reading_ = false;
};

}  // namespace quorate::watch
