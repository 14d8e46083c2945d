// Three real replicas in a simulated world. Writes go to the first, and watchers to the last.
#pragma once

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include <optional>

#include "member/common/base/log.h"
#include "member/requests/requests.h"
#include "member/watch/hub.h"
#include "member/watch/session.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/from_text.h"

namespace quorate::watch {

using etcdserverpb::WatchRequest;
using etcdserverpb::WatchResponse;
using std::chrono::milliseconds;
using std::chrono::seconds;

class Cluster {
 public:
  static constexpr Duration kProgressInterval = seconds(5);
  static constexpr size_t kFragmentBytes = 1000;
  // A member that misses this many entries needs a snapshot.
  static constexpr int kSnapshotCount = 20;

  explicit Cluster(uint64_t seed = 1, size_t max_unsplit_bytes = SIZE_MAX)
      : world_(seed, Options()) {
    SetLogLevel(LogLevel::kOff);
    std::vector<api::Member> voters;
    for (int i = 0; i < 3; ++i) voters.push_back(world_.AddMachine().Describe(api::Member::VOTER));
    for (const auto& machine : world_.machines()) {
      machine->Start();
      machine->host().Bootstrap(machines::World::kCluster, machine->id(), voters).IgnoreError();
    }
    world_.RunFor(seconds(4));
    world_.machine(replica(1).core().leader()).replica()->MoveLeader(MemberId{1}, [](auto) {});
    world_.RunFor(milliseconds(200));
    hub_.emplace(replica(3), machines::World::kCluster, kFragmentBytes, max_unsplit_bytes);
  }

  machines::World& world() { return world_; }
  Hub& hub() { return *hub_; }
  replica::Replica& replica(uint64_t id) { return *world_.machine(MemberId{id}).replica(); }
  void Settle() { world_.RunFor(milliseconds(300)); }

  // Commits a command given in text, as root.
  api::Result Write(const std::string& command) {
    api::Caller root;
    root.set_trusted(true);
    std::optional<absl::StatusOr<api::Result>> result;
    requests::Write(replica(1), root, FromText<api::Command>(command),
                    [&](absl::StatusOr<api::Result> reply) { result.emplace(std::move(reply)); });
    QUORATE_CHECK(world_.RunUntil([&] { return result.has_value(); }, seconds(60)), "{}", command);
    QUORATE_CHECK(result->ok(), "{}: {}", command, Message(result->status()));
    return **result;
  }
  void Put(const std::string& key, const std::string& value = "v") {
    Write(fmt::format("put {{ key: '{}' value: '{}' }}", key, value));
  }
  void Compact(Revision revision) { Write(fmt::format("compact {{ revision: {} }}", revision)); }

  // The watchers' member misses `writes`, and so much else that it is sent a snapshot.
  void MissBySnapshot(const std::function<void()>& writes) {
    const store::Store* before = &replica(3).store();
    world_.Isolate(MemberId{3});
    writes();
    for (int i = 0; i < 3 * kSnapshotCount; ++i) Write("delete_range { key: 'nothing' }");
    world_.RunFor(seconds(3));
    world_.Heal();
    QUORATE_CHECK(world_.RunUntil([&] { return &replica(3).store() != before; }, seconds(30)),
                  "no snapshot came");
  }

 private:
  static replica::Options Options() {
    replica::Options options;
    options.bcrypt_cost = 4;
    options.token_ttl = seconds(10);
    options.watch_progress_interval = kProgressInterval;
    options.snapshot_count = kSnapshotCount;
    return options;
  }

  machines::World world_;
  std::optional<Hub> hub_;
};

// A client with one stream, which it reads only when it is told to.
class Client final : private etcd::WatchSink {
 public:
  explicit Client(Cluster& cluster, api::Caller caller = {})
      : cluster_(cluster), session_(cluster.hub(), std::move(caller), *this) {}

  void Ask(const std::string& request) { session_.Handle(FromText<WatchRequest>(request)); }
  void Watch(const std::string& fields) { Ask("create_request { " + fields + " }"); }

  // The stream is congested while this many responses are unread.
  void SetRoom(size_t room) {
    room_ = room;
    if (!congested()) session_.OnWritable();
  }
  // How much has come of a response that is not whole yet.
  size_t partial_bytes() const { return partial_.size(); }
  const absl::Status& aborted() const { return aborted_; }

  // The stream is congested from the first piece of a response on, until this is set to false.
  void StallInsideResponses(bool stall) {
    stalls_inside_ = stall;
    SetRoom(room_);
  }

  size_t unread() const { return unread_.size(); }

  std::vector<WatchResponse> Take() {
    std::vector<WatchResponse> taken = std::exchange(unread_, {});
    SetRoom(room_);
    return taken;
  }

  // Lets the cluster settle, and returns a line for each response.
  std::vector<std::string> Read() {
    cluster_.Settle();
    std::vector<std::string> lines;
    for (const WatchResponse& response : Take()) lines.push_back(Line(response));
    return lines;
  }

  // Such as "a=new@3<old" for a put with prev_kv, and "-a@4" for a delete.
  static std::string Text(const mvccpb::Event& event) {
    const mvccpb::KeyValue& kv = event.kv();
    std::string text = event.type() == mvccpb::Event::PUT
                           ? fmt::format("{}={}@{}", kv.key(), kv.value(), kv.mod_revision())
                           : fmt::format("-{}@{}", kv.key(), kv.mod_revision());
    return event.has_prev_kv() ? text + "<" + event.prev_kv().value() : text;
  }

 private:
  static std::string Line(const WatchResponse& response) {
    std::vector<std::string> words;
    if (response.created()) words.emplace_back("created");
    if (response.canceled()) words.emplace_back("canceled");
    if (!response.cancel_reason().empty()) words.push_back(response.cancel_reason());
    if (response.compact_revision() != 0) {
      words.push_back(fmt::format("compacted@{}", response.compact_revision()));
    }
    for (const mvccpb::Event& event : response.events()) words.push_back(Text(event));
    if (words.empty()) words.push_back(fmt::format("progress@{}", response.header().revision()));
    return fmt::format("{}: {}", response.watch_id(), absl::StrJoin(words, " "));
  }

  void Send(std::initializer_list<std::string_view> parts) override {
    EXPECT_EQ(partial_, "") << "a response began inside another";
    std::string bytes;
    for (const std::string_view part : parts) bytes += part;
    EXPECT_TRUE(unread_.emplace_back().ParseFromString(bytes));
  }
  void SendPiece(std::string_view piece, size_t offset, size_t size) override {
    EXPECT_EQ(offset, partial_.size());
    partial_ += piece;
    if (partial_.size() >= size) Send({std::exchange(partial_, "")});
  }

  bool takes_pieces() const override { return true; }
  void Abort(const absl::Status& status) override { aborted_ = status; }

  bool congested() const override {
    return unread_.size() >= room_ || (stalls_inside_ && !partial_.empty()) || !aborted_.ok();
  }

  Cluster& cluster_;
  size_t room_ = SIZE_MAX;
  std::vector<WatchResponse> unread_;
  std::string partial_;
  bool stalls_inside_ = false;
  absl::Status aborted_;
  Session session_;
};

}  // namespace quorate::watch
