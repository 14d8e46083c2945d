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
class Feed {
 public:
  // None of these may destroy the feed.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void OnEvents(Feed& feed) = 0;
    // `periodic` if it is a notice that nobody asked for.
    virtual void OnProgress(Feed& feed, bool periodic) = 0;
    // History before `revision` is gone. The feed goes on from there.
    virtual void OnCompacted(Feed& feed, Revision revision) = 0;
    // No watcher can go on: another cluster has taken the place of the subject's, or events were
    // missed. The member is at `revision` or later.
    virtual void OnHistoryBroken(Feed& feed, Revision revision) = 0;
    virtual void OnRefused(Feed& feed, const absl::Status& reason) = 0;
  };

  struct Context {
    Upstream& upstream;
    const Clock& clock;
    const KeySpace& keys;
    Owner& owner;
  };

  // `first` is at most one past the cluster's revision. The feed is `current` if it is just that.
  Feed(const Context& context, Subject subject, Revision first, bool current, bool shared);

  const Subject& subject() const { return subject_; }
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
  int CountRefusal();

  // The answer extends the log to the member's revision, and brings `confirmed_at` up to the time
  // of the question.
  void AskProgress();
  Instant confirmed_at() const { return confirmed_at_; }
  // Call it often. It repeats a question that etcd has dropped, and keeps the log's end so recent
  // that no compaction has passed it when the watch must move to another member.
  void KeepAsking();

  // The feed runs at the pace of its fastest watcher: it pauses when none has taken `room` bytes.
  // It keeps a few times as much for the others.
  void Bound(size_t room);
  // A watcher has had all that there is.
  void NoteTaken();
  // Drops the events that were there at the last call, unless a watcher still needs them.
  void Age();

 private:
  enum class State { kClosed, kOpening, kWatching };

  void OnMessage(std::string_view bytes);
  void OnEnd(const absl::Status& status);
  void OnCancelled(const etcdserverpb::WatchResponse& response);
  void OnProgress(const etcdserverpb::WatchResponse& response);
  void TakeEvents(etcdserverpb::WatchResponse& response);
  void SendQuestion();
  void Close();

  const Context& context_;
  const Subject subject_;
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
  std::optional<std::string> refused_token_;
  int refusals_ = 0;

  std::optional<Instant> asking_since_;
  Instant question_sent_at_;
  Instant confirmed_at_;

  size_t untaken_bytes_ = 0;
  bool paused_ = false;
  Revision aged_through_ = 0;
};

}  // namespace quorate::proxy
