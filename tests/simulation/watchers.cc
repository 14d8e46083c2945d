#include "tests/simulation/watchers.h"

#include <algorithm>
#include <optional>

#include "member/raft/membership.h"
#include "member/watch/session.h"

namespace quorate::simulation {

class Watchers::Watcher final : private etcd::WatchSink {
 public:
  // An empty key stands for all.
  Watcher(Watchers& all, std::string key, bool previous)
      : context_(all.context_),
        history_(all.history_),
        clients_(all.clients_),
        key_(std::move(key)),
        previous_(previous),
        next_(history_.first_revision() + 1) {}

  // Null unless it has a stream.
  const Machine* machine() const { return machine_; }

  bool needs_new_stream() const {
    return machine_ == nullptr || cancelled_ || !machine_->serving() || removed_and_leaderless();
  }
  bool complete() const { return EventsDue(history_.revision()).empty(); }

  void Connect(const Machine& machine, watch::Hub& hub) {
    machine_ = &machine;
    cancelled_ = congested_ = false;
    api::Caller trusted;
    trusted.set_trusted(true);
    session_.emplace(hub, trusted, static_cast<etcd::WatchSink&>(*this));
    etcdserverpb::WatchRequest request;
    etcdserverpb::WatchCreateRequest& create = *request.mutable_create_request();
    create.set_key(key_.empty() ? "k" : key_);
    create.set_range_end(key_.empty() ? "l" : "");
    create.set_start_revision(next_);
    create.set_prev_kv(previous_);
    create.set_progress_notify(true);
    session_->Handle(request);
  }

  void Disconnect() {
    session_.reset();
    machine_ = nullptr;
  }

  void SetCongested(bool congested) {
    if (std::exchange(congested_, congested) && !congested) session_->OnWritable();
  }

  void AskProgress() {
    etcdserverpb::WatchRequest request;
    request.mutable_progress_request();
    session_->Handle(request);
  }

 private:
  // A member may never learn of its removal, and is then without a leader for good. That ends the
  // streams of clients that require a leader with `hasleader`.
  bool removed_and_leaderless() const {
    return machine_->host().leader() == MemberId{} &&
           raft::WasRemoved(context_.Configuration(), machine_->id());
  }

  bool congested() const override { return congested_; }

  void Send(std::initializer_list<std::string_view> parts) override {
    std::string bytes;
    for (const std::string_view part : parts) bytes += part;
    etcdserverpb::WatchResponse response;
    context_.Require(response.ParseFromString(bytes), "a watch response is malformed");
    history_.Follow(*machine_);
    if (response.canceled()) return OnCancelled(response);
    if (!response.events().empty()) {
      OnEvents(response);
    } else if (!response.created()) {
      context_.Count("checked: watch progress");
    }
    ResumeAfter(response.header().revision());
  }

  void OnEvents(const etcdserverpb::WatchResponse& response) {
    const Revision last = response.events().rbegin()->kv().mod_revision();
    const auto same = [&](const mvccpb::Event& got, const mvccpb::Event* due) {
      return Matches(got, *due);
    };
    context_.Require(std::ranges::equal(response.events(), EventsDue(last), same),
                     "a watcher on {} did not get exactly the events of revisions {} to {}",
                     machine_->name(), next_, last);
    next_ = last + 1;
    context_.Count("checked: watch events", response.events_size());
  }

  bool Matches(const mvccpb::Event& got, const mvccpb::Event& due) const {
    if (got.type() != due.type() || !Same(got.kv(), due.kv())) return false;
    if (got.has_prev_kv()) return previous_ && Same(got.prev_kv(), due.prev_kv());
    return !previous_ || !due.has_prev_kv() || got.kv().mod_revision() <= clients_.compacted();
  }

  // Some clients resume from the header of every response.
  void ResumeAfter(Revision revision) {
    context_.Require(EventsDue(revision).empty(),
                     "{} told a watcher of revision {} before its events", machine_->name(),
                     revision);
    next_ = std::max(next_, revision + 1);
  }

  void OnCancelled(const etcdserverpb::WatchResponse& response) {
    const Revision compacted = response.compact_revision();
    context_.Require(compacted > next_ && compacted <= clients_.compacted(),
                     "a watcher at revision {} was cancelled without cause: {}", next_,
                     response.ShortDebugString());
    next_ = compacted;
    cancelled_ = true;
    context_.Count("checked: watchers told of a compaction");
  }

  std::vector<const mvccpb::Event*> EventsDue(Revision through) const {
    std::vector<const mvccpb::Event*> events;
    for (Revision revision = next_; revision <= std::min(through, history_.revision());
         ++revision) {
      for (const mvccpb::Event& event : history_.EventsAt(revision)) {
        if (key_.empty() || event.kv().key() == key_) events.push_back(&event);
      }
    }
    return events;
  }

  Context& context_;
  ReferenceHistory& history_;
  const Clients& clients_;
  const std::string key_;
  const bool previous_;
  // The first revision whose events are still due.
  Revision next_;
  const Machine* machine_ = nullptr;
  bool congested_ = false;
  bool cancelled_ = false;
  std::optional<watch::Session> session_;
};

Watchers::Watchers(Context& context, ReferenceHistory& history, Clients& clients)
    : context_(context), history_(history), clients_(clients) {
  for (const std::string& key : {std::string(), clients.AnyKey()}) {
    watchers_.push_back(std::make_unique<Watcher>(*this, key, context.dice.Chance(0.5)));
  }
}

Watchers::~Watchers() = default;

void Watchers::Connect(Watcher& watcher) {
  watcher.Disconnect();
  const Machine* machine = context_.AnyServing();
  if (machine == nullptr) return;
  const auto hub =
      hubs_.try_emplace(machine->id(), *machine->replica(), machine->host().cluster_id(), 0).first;
  watcher.Connect(*machine, hub->second);
}

void Watchers::Act() {
  Watcher& watcher = *context_.dice.Pick(watchers_);
  if (watcher.needs_new_stream() || context_.dice.Chance(0.05)) return Connect(watcher);
  if (watcher.machine()->paused()) return;
  watcher.SetCongested(context_.dice.Chance(0.2));
  if (context_.dice.Chance(0.2)) watcher.AskProgress();
}

bool Watchers::CatchUp() {
  for (const auto& watcher : watchers_) {
    watcher->needs_new_stream() ? Connect(*watcher) : watcher->SetCongested(false);
  }
  return std::ranges::all_of(watchers_, &Watcher::complete);
}

void Watchers::OnTurnOff(const Machine& machine) {
  for (const auto& watcher : watchers_) {
    if (watcher->machine() == &machine) watcher->Disconnect();
  }
  hubs_.erase(machine.id());
}

}  // namespace quorate::simulation
