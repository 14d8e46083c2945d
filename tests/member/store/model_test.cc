// Gives the store and the model the same random requests, and compares all that can be seen of
// them. QUORATE_SEEDS sets how many seeds run, and QUORATE_SEED the first.
#include "tests/member/store/model.h"

#include <gtest/gtest.h>

#include <deque>
#include <functional>

#include "member/engine/memory_engine.h"
#include "member/engine/rocks_engine.h"
#include "member/store/index_image.h"
#include "member/store/kv.h"
#include "member/store/records.h"
#include "member/store/staged_store.h"
#include "member/store/store.h"
#include "member/store/tables.h"
#include "tests/member/store/workload.h"
#include "tests/support/matchers.h"
#include "tests/support/seeds.h"
#include "tests/support/temp_dir.h"

namespace quorate::store {
namespace {

template <typename Message>
testing::AssertionResult Agree(const absl::StatusOr<Message>& store,
                               const absl::StatusOr<Message>& model) {
  if (store.status() == model.status() &&
      (!store.ok() || store->SerializeAsString() == model->SerializeAsString())) {
    return testing::AssertionSuccess();
  }
  const auto show = [](const absl::StatusOr<Message>& result) {
    return result.ok() ? result->ShortDebugString().substr(0, 4000) : result.status().ToString();
  };
  return testing::AssertionFailure() << "\nstore: " << show(store) << "\nmodel: " << show(model);
}

// Each call opens what a crash left of the engine before.
using OpenEngine = std::function<std::unique_ptr<engine::Engine>()>;

class Trial {
 public:
  Trial(uint64_t seed, OpenEngine open) : rng_(seed), open_(std::move(open)) {}

  void Run(int steps) {
    for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
      SCOPED_TRACE(step);
      Write(workload_.Command(log_.size() + 1));
      if (rng_.Chance(0.3)) Commit();
      if (rng_.Chance(0.02)) {
        ASSERT_OK(engine_->Flush());
      }
      if (rng_.Chance(0.2)) AdvanceImage();
      if (rng_.Chance(0.1)) AdvanceAudit();
      if (rng_.Chance(0.01)) Crash();
      if (rng_.Chance(0.003)) InstallSnapshot();
      if (rng_.Chance(0.02)) CompareEverything();
      const bool later = rng_.Chance(0.05);
      rng_.Chance(0.8) ? Read<etcdserverpb::RangeResponse>(workload_.Range(), later)
                       : Read<etcdserverpb::TxnResponse>(workload_.ReadOnlyTxn(), later);
      if (rng_.Chance(0.05)) FinishReads();
    }
    if (!testing::Test::HasFailure()) CrashWhileSweeping();
    if (!testing::Test::HasFailure()) CompareAtRest();
  }

  int starts_from_image() const { return starts_from_image_; }

 private:
  void AdvanceImage() {
    Commit();
    if (!draft_) {
      if (store_->image() == model_.revision()) return;
      if (rng_.Chance(0.1)) return store_->UseImage(std::nullopt);
      ASSERT_OK(engine_->DropBulkExcept(store_->image() ? ImagePrefix(*store_->image()) : ""));
      draft_.emplace(ImageWriter(model_.revision(), 1 + rng_.Below(rng_.Chance(0.5) ? 20 : 2000)),
                     engine_->BeginBulkLoad().value());
      return store_->PrepareForImage(model_.revision());
    }
    auto& [writer, load] = *draft_;
    const ImageWriter::Page page = writer.Next(store_->history());
    ASSERT_OK(load->Add(page.key, page.value));
    if (!writer.done()) return;
    ASSERT_OK(load->Finish());
    store_->UseImage(writer.revision());
    draft_.reset();
  }

  // A run is checked some steps after it was read.
  void AdvanceAudit() {
    Commit();
    if (audit_run_) {
      ASSERT_OK(store_->ContinueAudit(*audit_run_));
    }
    if (!store_->history().audit()) store_->BeginAudit();
    audit_run_ =
        ReadAuditRun(*engine_, store_->history().audit()->next(), 1 + rng_.Below(200'000)).value();
  }

  void ForgetWorkOnTheStore() {
    draft_.reset();
    audit_run_.reset();
  }

  // Both ways to open a store must count the same bytes against the quota.
  void OpenStore() {
    store_ = Store::Open(*engine_).value();
    starts_from_image_ += store_->image() ? 1 : 0;
    const auto whole = Store::Open(*engine_, kFormat, Store::Reading::kEverything).value();
    ASSERT_EQ(store_->bytes(), whole->bytes());
    // A stored record that the store does not know of would never be erased.
    ASSERT_TRUE(std::ranges::includes(store_->history().pruned(), whole->history().pruned(),
                                      std::less<>()));
  }

  void Write(const api::Command& command) {
    api::Entry& entry = log_.emplace_back();
    entry.set_index(log_.size());
    entry.set_term(1);
    entry.set_command(command.SerializeAsString());
    const absl::StatusOr<api::Result> expected = model_.Apply(command, entry.index());
    // As on a follower, which takes shortcuts because it builds no response.
    const bool awaited = rng_.Chance(0.7);
    const auto response = store_->Apply(entry, [&](const api::Command&) { return awaited; });
    ASSERT_OK(response);
    ASSERT_EQ(response->has_value(), awaited);
    if (awaited) {
      ASSERT_TRUE(Agree((*response)->result, expected)) << command.ShortDebugString();
    }
    ASSERT_EQ(store_->history().revision(), model_.revision()) << command.ShortDebugString();
    ASSERT_EQ(store_->history().compacted(), model_.compacted());
  }

  // A read is finished immediately, or from a view after more has been written and compacted.
  template <typename Response, typename Request>
  void Read(const Request& asked, bool later) {
    if (later) Commit();
    const auto request = std::make_shared<Request>(asked);
    const auto response = std::make_shared<Response>();
    const auto lookups = std::make_shared<absl::StatusOr<Lookups>>(
        StartRead(store_->history(), *request, *response));
    const auto finish = [=, expected = model_.Read(asked)](const auto& source) {
      const absl::Status status = lookups->ok() ? Finish(**lookups, source) : lookups->status();
      ASSERT_TRUE(Agree(status.ok() ? absl::StatusOr<Response>(*response) : status, expected))
          << request->ShortDebugString();
    };
    if (!later) return finish(store_->history());
    unfinished_.push_back([finish, view = store_->View()] { finish(*view); });
  }

  void FinishReads() {
    for (const auto& finish : std::exchange(unfinished_, {})) finish();
  }

  // The applied batch must hold the model's events since the last Commit.
  void Commit() {
    ASSERT_OK(store_->Commit());
    ASSERT_EQ(told_ + store_->applied_batch().events.size(), model_.events().size());
    for (const Event& event : store_->applied_batch().events) {
      const mvccpb::Event& expected = model_.events()[told_++];
      ASSERT_EQ(event.key, expected.kv().key());
      ExpectChange(event.change, event.record(), expected);
      ASSERT_EQ(event.replaced.has_value(), expected.has_prev_kv()) << expected.ShortDebugString();
      if (!event.replaced || event.change.revision <= model_.compacted()) continue;
      mvccpb::KeyValue replaced;
      ASSERT_OK(store_->history().Read(*event.replaced, replaced));
      ASSERT_TRUE(Agree<mvccpb::KeyValue>(replaced, expected.prev_kv()));
    }
  }

  static void ExpectChange(KeyChange change, std::string_view bytes,
                           const mvccpb::Event& expected) {
    mvccpb::KeyValue record;
    ASSERT_OK(Parse(bytes, record));
    if (change.deleted) record.set_mod_revision(change.revision);
    ASSERT_EQ(change.revision, expected.kv().mod_revision());
    ASSERT_TRUE(Agree<mvccpb::KeyValue>(record, expected.kv()));
  }

  // Starts from what the engine has kept, and applies the rest of the log again.
  void Crash() {
    FinishReads();
    const uint64_t digest = store_->history().digest();
    ForgetWorkOnTheStore();
    store_.reset();
    engine_.reset();
    engine_ = open_();
    OpenStore();
    for (size_t i = store_->applied().index(); i < log_.size(); ++i) {
      ASSERT_OK(store_->Apply(log_[i], [](const api::Command&) { return false; }));
      if (rng_.Chance(0.1)) {
        ASSERT_OK(store_->Commit());
      }
    }
    ASSERT_OK(store_->Commit());
    told_ = model_.events().size();
    ASSERT_EQ(store_->history().digest(), digest);
    CompareEverything();
  }

  void CrashWhileSweeping() {
    api::Command command;
    command.mutable_caller()->set_trusted(true);
    command.mutable_compact()->set_revision(model_.revision() - rng_.Below(5));
    Write(command);
    Commit();
    ASSERT_OK(engine_->Flush());
    Crash();
  }

  void InstallSnapshot() {
    Commit();
    ForgetWorkOnTheStore();
    store_->Freeze();
    const auto replacement = StagedStore::Begin(*engine_, kFormat).value();
    ASSERT_OK(ScanRecords(*store_->View(), "", std::bind_front(&StagedStore::Add, &*replacement)));
    ASSERT_OK(replacement->Install());
    Read<etcdserverpb::RangeResponse>(AllKeys(0), /*later=*/false);
    store_ = rng_.Chance(0.5) ? replacement->TakeStore().value() : Store::Open(*engine_).value();
    CompareEverything();
  }

  static etcdserverpb::RangeRequest AllKeys(Revision revision) {
    etcdserverpb::RangeRequest request;
    request.set_key(std::string(1, '\0'));
    request.set_range_end(request.key());
    request.set_revision(revision);
    return request;
  }

  void CompareEverything() {
    Commit();
    for (const Revision revision : {model_.compacted(), workload_.Revision(), model_.revision()}) {
      Read<etcdserverpb::RangeResponse>(AllKeys(revision), /*later=*/false);
    }
    CompareLeases();
    CompareChangesFrom(std::max(workload_.Revision(), model_.compacted()));
  }

  void CompareLeases() {
    ASSERT_EQ(store_->leases().all().size(), model_.leases().size());
    for (const auto& [id, index] : model_.leases()) {
      ASSERT_NE(store_->leases().Find(id), nullptr) << id;
      ASSERT_EQ(store_->leases().Find(id)->index(), index);
      const auto& keys = store_->history().KeysOf(id);
      ASSERT_EQ(std::vector<std::string>(keys.begin(), keys.end()), model_.KeysOf(id));
    }
  }

  // What a watcher that starts at `from` is fed.
  void CompareChangesFrom(Revision from) {
    const std::vector<mvccpb::Event>& events = model_.events();
    auto next = std::ranges::partition_point(
        events, [&](const mvccpb::Event& event) { return event.kv().mod_revision() < from; });
    const auto compare = [&](KeyChange change, const mvccpb::KeyValue&, std::string_view bytes) {
      if (next == events.end()) ADD_FAILURE() << "a change too many, at " << change.revision;
      if (next != events.end()) ExpectChange(change, bytes, *next++);
      return !testing::Test::HasFailure();
    };
    ASSERT_OK(ScanChanges(*store_->View(), {from}, compare));
    ASSERT_EQ(events.end() - next, 0) << "changes are missing from " << from << " on";
  }

  // Once the sweep is over, nothing is kept that cannot be asked for.
  void CompareAtRest() {
    ForgetWorkOnTheStore();
    while (store_->image() != model_.revision() && !testing::Test::HasFailure()) AdvanceImage();
    do Commit();
    while (store_->sweeping() && !testing::Test::HasFailure());
    size_t records = 0;
    ASSERT_OK(ScanChanges(*store_->View(), {}, [&](auto&&...) { return ++records > 0; }));
    EXPECT_EQ(records, model_.CountReachable());
    const uint64_t bytes = store_->bytes();
    ASSERT_OK(engine_->Reclaim());
    ASSERT_OK(engine_->Flush());
    Crash();
    EXPECT_EQ(store_->bytes(), bytes);
    CompareChangesFrom(model_.compacted());
  }

  machines::SeededRandom rng_;
  Model model_;
  Workload workload_{rng_, model_};
  OpenEngine open_;
  std::unique_ptr<engine::Engine> engine_ = open_();
  std::unique_ptr<Store> store_ = Store::Open(*engine_).value();
  std::deque<api::Entry> log_;
  // How many of the model's events the store has announced.
  size_t told_ = 0;
  std::optional<std::pair<ImageWriter, std::unique_ptr<engine::BulkLoad>>> draft_;
  std::optional<AuditRun> audit_run_;
  int starts_from_image_ = 0;
  std::vector<std::function<void()>> unfinished_;
};

void ForEachSeed(uint64_t seeds, absl::FunctionRef<void(uint64_t)> run) {
  const uint64_t first = FromEnvironment("QUORATE_SEED", 1);
  const uint64_t end = first + FromEnvironment("QUORATE_SEEDS", seeds);
  for (uint64_t seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("replay with QUORATE_SEED={} QUORATE_SEEDS=1", seed));
    run(seed);
  }
}

TEST(StoreAndModel, AgreeInMemory) {
  ForEachSeed(16, [](uint64_t seed) {
    engine::MemoryContent durable;
    Trial trial(seed, [&] { return engine::MakeMemoryEngine(durable); });
    trial.Run(600);
    EXPECT_GT(trial.starts_from_image(), 0);
  });
}

TEST(StoreAndModel, AgreeOnRocksDb) {
  ForEachSeed(6, [](uint64_t seed) {
    const TempDir dir;
    Trial(seed, [&] { return engine::OpenRocksEngine(dir.path(), true).value(); }).Run(600);
  });
}

}  // namespace
}  // namespace quorate::store
