#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "member/common/api/watch.pb.h"
#include "member/common/net/lifetime.h"
#include "member/proxy/event_log.h"
#include "member/proxy/key_space.h"
#include "member/proxy/upstream.h"
#include "member/proxy/watcher.h"

namespace quorate::proxy {

// One watch on the cluster, and its recent events. Each has its own stream, because tokens, flow
// control and progress requests apply to a whole stream.
class UpstreamWatch {
 public:
  // None of these methods may destroy the watch.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnEvents(UpstreamWatch& watch) = 0;
    // `periodic` is true for a notification that was not requested.
    virtual void OnProgress(UpstreamWatch& watch, bool periodic) = 0;
    // History before `revision` is compacted. The watch continues from there.
    virtual void OnCompacted(UpstreamWatch& watch, Revision revision) = 0;
    // No watcher can continue: the cluster was replaced by another cluster or by older data, or
    // events were missed. The member is at `revision` or later.
    virtual void OnHistoryBroken(UpstreamWatch& watch, Revision revision) = 0;
    virtual void OnRejected(UpstreamWatch& watch, const absl::Status& reason) = 0;
  };

  struct Context {
    Upstream& upstream;
    const Clock& clock;
    const KeySpace& keys;
    Owner& owner;
  };

  // `first` is at most the cluster's revision plus one. `current` says that it is exactly that.
  UpstreamWatch(const Context& context, WatchSpec spec, Revision first, bool current, bool shared);

  const WatchSpec& spec() const { return spec_; }
  bool shared() const { return shared_; }
  const EventLog& log() const { return log_; }
  const etcdserverpb::ResponseHeader& header() const { return header_; }
  // The encoded header, with its revision set to `revision`. Valid until the next call.
  std::string_view EncodedHeader(Revision revision);
  // When a member last accepted the watch. After a change to users or roles, Quorate cancels the
  // watch of a proxy's user before the next event. So the log has no event that follows a change
  // made after this time.
  Instant watching_since() const { return watching_since_; }
  // The watch has caught up, so a watcher that joins it does not wait for old events.
  bool current() const { return current_; }

  const std::vector<Watcher*>& watchers() const { return watchers_; }
  void Add(Watcher& watcher);
  void Remove(Watcher& watcher);

  // Opens the watch from the end of the log.
  void Open(const Caller& caller);
  bool NeedsOpening() const;
  const Caller& caller() const { return caller_; }
  // How long the watch has needed a stream to a member and had none.
  Duration Downtime() const;
  // Counts the different tokens that were rejected since a member last accepted the watch.
  int CountRejection();

  // The response extends the log to the member's revision, and sets `confirmed_at` to the time of
  // this request.
  void RequestProgress();
  Instant confirmed_at() const { return confirmed_at_; }
  // Call it often. It repeats a progress request that etcd has dropped. It also keeps the end of
  // the log recent, so that the end is not compacted when the watch must move to another member.
  void PollProgress();

  // The watch runs at the speed of its fastest watcher: it pauses when more than `buffer_bytes` are
  // unread by all watchers. It keeps a few times as much for the slower watchers.
  void LimitBuffer(size_t buffer_bytes);
  // A watcher has been sent all events in the log.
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
  void CheckForRollback();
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
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::proxy
