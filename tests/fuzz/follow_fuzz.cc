// What a standby reads from its source's watch.
#include "member/engine/memory_engine.h"
#include "member/follow/leader/event_records.h"
#include "member/store/store.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/targets.h"

namespace quorate::fuzz {
namespace {

absl::Status ApplyFollow(store::Store& store, const api::FollowCommand& step) {
  api::Command command;
  command.mutable_caller()->set_trusted(true);
  *command.mutable_follow() = step;
  api::Entry entry;
  entry.set_index(store.applied().index() + 1);
  entry.set_term(1);
  entry.set_command(command.SerializeAsString());
  absl::Status status = Must(store.Apply(entry, [](const auto&) { return true; }))->result.status();
  Must(store.Commit());
  return status;
}

// Whatever the responses hold, changes that are refused change nothing, and the store opens again
// with the same keys.
bool RunSourceEvents(std::string_view input) {
  engine::MemoryContent content;
  const std::unique_ptr<engine::Engine> engine = engine::MakeMemoryEngine(content);
  const std::unique_ptr<store::Store> store = Must(store::Store::Open(*engine));
  api::FollowCommand step;
  step.mutable_begin_copy()->set_source_id(1);
  step.mutable_begin_copy()->set_compact_revision(-1);
  Must(ApplyFollow(*store, step));
  step.set_end_copy(1);
  Must(ApplyFollow(*store, step));
  step.Clear();

  follow::EventRecords records(/*first=*/2);
  bool accepted = true;
  for (const std::string& part : Split(input)) {
    etcdserverpb::WatchResponse response;
    accepted = response.ParseFromString(part) && records.Add(response).ok();
    *step.mutable_changes() = records.Take();
    const std::pair before(store->history().revision(), store->history().digest());
    if (!ApplyFollow(*store, step).ok()) {
      accepted = false;
      QUORATE_CHECK(before == std::pair(store->history().revision(), store->history().digest()),
                    "refused changes were made");
    }
    if (!accepted) break;
  }
  QUORATE_CHECK(Must(store::Store::Open(*engine))->history().digest() == store->history().digest(),
                "the keys differ after a restart");
  return accepted;
}

Inputs SourceEventsSeeds() {
  Parts responses;
  etcdserverpb::WatchResponse response;
  mvccpb::KeyValue& kv = *response.add_events()->mutable_kv();
  kv.set_key("key");
  kv.set_lease(7);
  kv.set_create_revision(2);
  for (int version = 1; version <= 2; ++version) {
    kv.set_version(version);
    kv.set_mod_revision(version + 1);
    responses.push_back(response.SerializeAsString());
  }
  response.mutable_events(0)->set_type(mvccpb::Event::DELETE);
  kv.set_mod_revision(4);
  responses.push_back(response.SerializeAsString());
  return {Join(responses)};
}

}  // namespace

const Target kSourceEvents{"source_events", RunSourceEvents, SourceEventsSeeds};

}  // namespace quorate::fuzz
