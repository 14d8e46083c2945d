#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <string>
#include <vector>

#include "member/common/etcd/watch_protocol.h"
#include "member/store/key_index.h"
#include "member/watch/history_pages.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::watch {

// Sends one watcher a revision that is too large to hold in memory: a small delete can remove any
// number of large values. The events are read and sent in pieces, as fast as the stream accepts
// them. The pieces are fragments if the watcher asked for fragments. Otherwise they are parts of
// one response, so the stream must carry nothing else in between.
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
  LargeResponse(replica::Replica& replica, etcd::WatchSink& sink, const Watcher& watcher,
                std::shared_ptr<const HistoryPage> page, size_t first, Envelope envelope,
                size_t fragment_bytes, absl::AnyInvocable<void()> on_sent);

  // Starts the next piece, unless a piece is being read or the sink is congested. It never calls
  // back synchronously. If compaction has removed the replaced values by then, it aborts the sink.
  void Continue();

  bool done() const { return !reading_ && !InRevision(position_); }

 private:
  struct Piece;

  bool InRevision(size_t position) const;
  // The first position from `position` on whose event the watcher wants, or the revision's end.
  size_t NextWanted(size_t position) const;
  const store::KeyChange* ReplacedBy(const etcd::EncodedEvent& event) const;
  size_t SizeOf(const etcd::EncodedEvent& event) const;
  std::shared_ptr<Piece> TakePiece();
  void Send(std::string events);

  replica::Replica& replica_;
  etcd::WatchSink& sink_;
  const std::string key_;
  const std::string range_end_;
  const etcd::EventOptions options_;
  const bool fragments_;
  const std::shared_ptr<const HistoryPage> page_;
  const Revision revision_;
  const Envelope envelope_;
  const size_t piece_bytes_;
  // Whether replaced values are sent: the watcher wants them, and they were not compacted at the
  // start.
  const bool with_values_;
  absl::AnyInvocable<void()> on_sent_;
  size_t position_;
  // The size of the whole response, and of the pieces sent so far.
  size_t size_;
  size_t sent_ = 0;
  bool reading_ = false;
};

}  // namespace quorate::watch
