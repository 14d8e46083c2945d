#include "tests/fakes/machines/machine.h"

#include "member/common/base/check.h"

namespace quorate::machines {
namespace {

using std::chrono::microseconds;

void RunOldest(std::deque<Task>& tasks) {
  Task task = std::move(tasks.front());
  tasks.pop_front();
  task();
}

}  // namespace

Machine::Machine(World& world, MemberId id) : world_(world), id_(id), options_(world.options_) {
  options_.name = fmt::format("m{}", Raw(id));
  options_.data_dir = "/data";
}

api::Member Machine::Describe(api::Member::Role role) const {
  api::Member member;
  member.set_id(Raw(id_));
  member.set_role(role);
  member.add_peer_urls(fmt::format("http://{}:2380", name()));
  return member;
}

replica::Replica* Machine::replica() const {
  return on() ? host_->replica().value_or(nullptr) : nullptr;
}

const replica::Replica* Machine::last_replica() const {
  if (last_replica_ == nullptr) last_replica_ = replica();
  return last_replica_;
}

void Machine::Start() {
  const absl::Status started = TryToStart();
  QUORATE_CHECK(started.ok(), "{} does not start: {}", name(), Message(started));
}

absl::Status Machine::TryToStart() {
  QUORATE_CHECK(!on(), "{} is on already", name());
  const auto open_engine = [this](const std::string& directory, bool create) {
    if (create && disk_.CreateDirectory(directory).ok()) WipeEngine();
    std::unique_ptr<engine::Engine> engine = engine::MakeMemoryEngine(flushed_, this);
    engine_ = engine.get();
    return engine;
  };
  replica::Environment environment{*this, *reserved_disk_, *this, world_.rng(), *this, open_engine};
  environment.reserve = &reserve_;
  auto host = host::Host::Open(options_, std::move(environment), [] {});
  if (disk_.stopped()) {
    Crash();
  } else if (host.ok()) {
    host_ = *std::move(host);
    last_replica_ = replica();
  } else if (disk_.has_failed()) {
    Kill();
  } else if (!wiped_while_on_ || !absl::IsFailedPrecondition(host.status())) {
    // Files that a process wrote after a wipe look the same as another program's files.
    return host.status();
  }
  return absl::OkStatus();
}

void Machine::Join(ClusterId cluster) {
  admin::v1::JoinRequest request;
  request.set_cluster_id(Raw(cluster));
  request.set_member_id(Raw(id_));
  request.set_incarnation(Raw(host_->incarnation()));
  const absl::Status joined = host_->Join(request);
  if (disk_.stopped()) return Crash();
  if (!joined.ok() && disk_.has_failed()) return Kill();
  QUORATE_CHECK(joined.ok(), "{} does not join: {}", name(), Message(joined));
}

void Machine::TurnOff() {
  world_.Cancel(*this);
  // The destructor of a task may queue another.
  for (WorkerState& queue : worker_queues_) std::exchange(queue, {});
  if (world_.before_turn_off) world_.before_turn_off(*this);
  host_.reset();
  last_replica_ = nullptr;
  disk_.Revive();
  peers_.clear();
  paused_until_ = {};
}

void Machine::Kill() {
  TurnOff();
  for (const auto& peer : world_.machines()) {
    if (!peer->on() || world_.cuts_.contains({id_, peer->id()})) continue;
    world_.Schedule(*peer, Now() + world_.Delay(microseconds(500), 0),
                    [&peer = *peer, id = id_] { peer.host().OnDisconnected(id); });
  }
}

void Machine::LosePower() {
  TurnOff();
  disk_.LosePower(world_.rng());
}

void Machine::Crash() { world_.rng().Chance(0.3) ? Kill() : LosePower(); }

void Machine::Wipe() {
  wiped_while_on_ = on();
  disk_.Erase();
  WipeEngine();
}

void Machine::FlushEngine() {
  if (replica() != nullptr) engine_->Flush().IgnoreError();
}

absl::Status Machine::Occupy(Reserve::Need need, uint64_t bytes) {
  return reserve_.Write(need, 0, [&] { return disk_.SetEngineBytes(bytes); });
}

void Machine::Defer(Task task) { After(world_.Delay({}, 0) / 16, std::move(task)); }

void Machine::After(Duration delay, Task task) {
  world_.Schedule(*this, Now() + delay, std::move(task));
}

void Machine::Offload(WorkerQueue queue, Task work, Task done) {
  WorkerState& queues = worker_queues_[static_cast<int>(queue)];
  queues.work.push_back(std::move(work));
  queues.done.push_back(std::move(done));
  queues.free_at = std::max(queues.free_at, Now()) +
                   world_.Delay(microseconds(200), world_.conditions.slow_disk);
  world_.Schedule(*this, queues.free_at, [this, &queues] {
    RunOldest(queues.work);
    // Something else may happen before the result is back.
    After(microseconds(50), [&queues] { RunOldest(queues.done); });
  });
}

void Machine::SetPeers(const std::vector<api::Member>& peers) {
  peers_.clear();
  for (const api::Member& peer : peers) peers_.insert(MemberId{peer.id()});
}

void Machine::Send(MemberId to, const api::PeerMessage& message) {
  if (!disk_.stopped()) world_.Deliver(*this, to, message);
}

}  // namespace quorate::machines
