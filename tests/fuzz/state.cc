#include "tests/fuzz/state.h"

#include "member/store/store.h"
#include "member/store/tables.h"
#include "tests/fuzz/input.h"
#include "tests/support/from_text.h"

namespace quorate::fuzz {
namespace {

api::Result Carry(store::Store& store, const std::string& text) {
  api::Entry entry;
  entry.set_index(store.applied().index() + 1);
  entry.set_command(FromText<api::Command>("caller { trusted: true } " + text).SerializeAsString());
  api::Result result =
      Must(Must(store.Apply(entry, [](const api::Command&) { return true; }))->result);
  do Must(store.Commit());
  while (store.sweeping());
  return result;
}

}  // namespace

engine::MemoryContent SampleState() {
  engine::MemoryContent content;
  const auto engine = engine::MakeMemoryEngine(content);
  const auto store = Must(store::Store::Open(*engine));
  for (const char* command :
       {"lease_grant { ID: 5 TTL: 60 }", "put { key: 'a' value: '1' }", "put { key: 'b' lease: 5 }",
        "put { key: 'a' value: '2' }", "compact { revision: 3 }", "delete_range { key: 'a' }",
        "role_add { name: 'r' }",
        "role_grant_permission { name: 'r' perm { key: 'a' range_end: 'c' } }",
        "user_add { name: 'u' options { no_password: true } }",
        "user_grant_role { user: 'u' role: 'r' }",
        "alarm { action: ACTIVATE memberID: 1 alarm: NOSPACE }"}) {
    Carry(*store, command);
  }
  Must(engine->Flush());
  return content;
}

void SetProgress(engine::Engine& engine, etcd_snapshot::Revisions revisions) {
  api::Progress progress;
  progress.set_revision(revisions.current);
  progress.set_compact_revision(revisions.compacted);
  engine::Batch batch;
  store::Save(batch, store::Table::kProgress, "", progress);
  Must(engine.Write(batch));
}

absl::Status UseRestored(engine::Engine& engine, etcd_snapshot::Revisions revisions) {
  SetProgress(engine, revisions);
  QUORATE_ASSIGN_OR_RETURN(const auto store, store::Store::Open(engine));
  if (store->alarms().Has(etcdserverpb::CORRUPT)) return absl::OkStatus();
  const std::string all = R"(key: '\0' range_end: '\0')";
  const auto read = [&](std::string_view options) {
    const std::string txn =
        fmt::format("txn {{ success {{ request_range {{ {} {} }} }} }}", all, options);
    return Carry(*store, txn).txn().responses(0).response_range();
  };
  const int64_t listed = read("").kvs_size();
  QUORATE_CHECK(read("count_only: true").count() == listed, "listed={}", listed);
  while (!store->leases().all().empty()) {
    Carry(*store, fmt::format("lease_revoke {{ ID: {} }}", store->leases().all().begin()->first));
  }
  const int64_t revision = Carry(*store, fmt::format("delete_range {{ {} }}", all)).revision();
  if (revision > store->history().compacted()) {
    Carry(*store, fmt::format("compact {{ revision: {} }}", revision));
  }
  QUORATE_CHECK(read("").kvs().empty() && store->history().digest() == 0, "keys are left");
  return absl::OkStatus();
}

}  // namespace quorate::fuzz
