#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "member/common/api/watch.pb.h"
#include "member/proxy/event_log.h"
#include "member/proxy/key_space.h"
#include "member/proxy/upstream.h"
#include "member/proxy/watcher.h"

namespace quorate::proxy {

// One watch on the cluster, and its recent events. It has a stream to itself, because a stream is
// what has a token, flow control and progress.
class UpstreamWatch {
 public:
  // None of these may destroy the feed.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnEvents(UpstreamWatch& watch) = 0;
    // `periodic` if it is a notice that nobody asked for.
    virtual void OnProgress(UpstreamWatch& watch, bool periodic) = 0;
    // History before `revision` is gone. The feed goes on from there.
    virtual void OnCompacted(UpstreamWatch& watch, Revision revision) = 0;
    // No watcher can go on: another cluster has taken the place of the subject's, or events were
    // missed. The member is at `revision` or later.
    virtual void OnHistoryBroken(UpstreamWatch& watch, Revision revision) = 0;
    virtual void OnRejected(UpstreamWatch& watch, const absl::Status& reason) = 0;
  };

  struct Context {
    Upstream& upstream;
    const Clock& clock;
    const KeySpace& keys;
    Owner& owner;
  };

  // `first` is at most one past the cluster's revision. The feed is `current` if it is just that.
  UpstreamWatch(const Context& context, WatchSpec spec, Revision first, bool current, bool shared);

  const WatchSpec& spec() const { return spec_; }
  bool shared() const { return shared_; }
  const EventLog& log() const { return log_; }
  const etcdserverpb::ResponseHeader& header() const { return header_; }
  // The header with another revision, encoded. It lasts until the next call.
  std::string_view EncodedHeader(Revision revision);
  // When a member last took the watch. Quorate ends the watch of a proxy's user before the first
  // event that follows a change to users or roles, so the log holds nothing from after a later one.
  Instant watching_since() const { return watching_since_; }
  // It has no history to work through, so whoever joins it waits for nothing.
  bool current() const { return current_; }

  const std::vector<Watcher*>& watchers() const { return watchers_; }
  void Add(Watcher& watcher);
  void Remove(Watcher& watcher);

  // Watches from where the log ends.
  void Open(const Caller& caller);
  bool NeedsOpening() const;
  const Caller& caller() const { return caller_; }
  // For how long it has wanted a watch and had none.
  Duration Downtime() const;
  // Counts the tokens that were refused since it last had a watch.
  int CountRejection();

  // The answer extends the log to the member's revision, and brings `confirmed_at` up to the time
  // of the question.
  void RequestProgress();
  Instant confirmed_at() const { return confirmed_at_; }
  // Call it often. It repeats a question that etcd has dropped, and keeps the log's end so recent
  // that no compaction has passed it when the watch must move to another member.
  void PollProgress();

  // The feed runs at the pace of its fastest watcher: it pauses when none has taken `room` bytes.
  // It keeps a few times as much for the others.
  void LimitBuffer(size_t buffer_bytes);
  // A watcher has had all that there is.
  void OnConsumed();
  // Drops the events that were there at the last call, unless a watcher still needs them.
  void DropOldEvents();

 private:
  enum class State { kClosed, kOpening, kWatching };

  void OnMessage(std::string_view bytes);
  void OnEnd(const absl::Status& status);
  void OnCancelled(const etcdserverpb::WatchResponse& response);
  void OnProgress(const etcdserverpb::WatchResponse& response);
  void AppendEvents(etcdserverpb::WatchResponse& response);
  void SendProgressRequest();
  void Close();

  const Context& context_;
  const WatchSpec spec_;
  const bool shared_;
  EventLog log_;
  std::vector<Watcher*> watchers_;
  etcdserverpb::ResponseHeader header_;
  std::string encoded_header_;
  std::optional<Revision> encoded_for_;
  bool current_;

  Caller caller_;
  std::unique_ptr<Upstream::Stream> stream_;
  State state_ = State::kClosed;
  Revision compacted_ = 1;
  // Where the log ended when this stream was opened.
  Revision opened_after_ = 0;
  Instant opened_at_;
  Instant watching_since_;
  Instant down_since_;
  std::optional<std::string> rejected_token_;
  int rejections_ = 0;

  std::optional<Instant> progress_wanted_since_;
  Instant progress_request_sent_at_;
  Instant confirmed_at_;

  size_t unconsumed_bytes_ = 0;
  bool paused_ = false;
  Revision aged_through_ = 0;
};

}  // namespace quorate::proxy
