// Random watchers against a plain list of all that was written. QUORATE_SEEDS is how many runs.
#include <list>
#include <map>
#include <set>

#include "tests/member/watch/fixture.h"
#include "tests/support/seeds.h"

namespace quorate::watch {
namespace {

using machines::SeededRandom;

std::string AnyKey(SeededRandom& dice) {
  return {static_cast<char>('a' + dice.Below(3)), static_cast<char>('a' + dice.Below(4))};
}

// A single key, a range, or all keys from one on.
std::pair<std::string, std::string> AnyRange(SeededRandom& dice) {
  const std::string a = AnyKey(dice);
  const std::string b = AnyKey(dice);
  if (a == b || dice.Chance(0.3)) return {a, dice.Chance(0.2) ? std::string(1, '\0') : ""};
  return {std::min(a, b), std::max(a, b)};
}

TEST(WatcherIndex, FindsExactlyTheWatchersWhoseRangeHasTheKey) {
  SeededRandom dice(1);
  WatcherIndex index;
  std::list<Watcher> watchers;
  for (int step = 0; step < 5000; ++step) {
    if (dice.Below(60) >= std::ssize(watchers)) {
      Watcher& watcher = watchers.emplace_back();
      std::tie(watcher.key, watcher.range_end) = AnyRange(dice);
      index.Add(watcher);
    } else {
      const auto removed = std::next(watchers.begin(), dice.Below(watchers.size()));
      index.Remove(*removed);
      watchers.erase(removed);
    }
    const std::string key = AnyKey(dice);
    std::multiset<const Watcher*> expected;
    for (const Watcher& watcher : watchers) {
      if (watcher.range().Contains(key)) expected.insert(&watcher);
    }
    std::multiset<const Watcher*> found;
    index.Match(key,
                [&](auto& group) { found.insert(group.watchers.begin(), group.watchers.end()); });
    ASSERT_EQ(found, expected) << "step " << step;
  }
}

TEST(PageCache, StaysWithinItsLimitButKeepsPagesInUse) {
  PageCache cache;
  const auto add = [&](Revision revision) {
    cache.Tail(revision).Add(
        etcd::EncodedEvent(revision, /*deleted=*/false, "key", std::string(1 << 20, 'x')));
    cache.Trim();
  };
  add(1);
  const std::shared_ptr<HistoryPage> held = cache.Find(1);
  for (Revision revision = 2; revision <= 30; ++revision) add(revision);
  std::vector<Revision> kept;
  for (Revision revision = 1; revision <= 30; ++revision) {
    if (cache.Find(revision)) kept.push_back(revision);
  }
  EXPECT_THAT(kept, testing::ElementsAre(1, 25, 26, 27, 28, 29, 30));
}

struct Tally {
  int events = 0;
  int progress = 0;
  int compacted = 0;
  int behind = 0;
  int snapshots = 0;
};

class Trial {
 public:
  // With every other seed, a revision of over one event is sent as a large response.
  Trial(uint64_t seed, Tally& tally)
      : dice_(seed), cluster_(seed, seed % 2 == 0 ? 200 : SIZE_MAX), tally_(tally) {
    cluster_.world().conditions.slow_disk = 0.05;
    cluster_.world().conditions.worst_delay = milliseconds(50);
    for (int i = 0; i < 3; ++i) readers_.emplace_back(cluster_);
  }

  void Step() {
    Reader& reader = dice_.Pick(readers_);
    const int roll = dice_.Below(200);
    if (roll < 100) return Write();
    if (roll < 120) return Create(reader);
    if (roll < 150) return Check(reader);
    if (roll < 165) return reader.client.SetRoom(dice_.Pick(kRooms));
    if (roll < 175) return reader.client.Ask("progress_request {}");
    if (roll < 180)
      return reader.client.Ask(
          fmt::format("cancel_request {{ watch_id: {} }}", dice_.Below(next_id_)));
    if (roll < 193) return cluster_.world().RunFor(dice_.Between({}, milliseconds(500)));
    if (roll < 196) return Compact();
    if (roll < 198) {
      readers_.pop_front();
      readers_.emplace_back(cluster_);
      return;
    }
    ++tally_.snapshots;
    cluster_.MissBySnapshot([&] {
      for (int i = 0; i < 5; ++i) Write();
      if (dice_.Chance(0.3)) Compact();
    });
  }

  // Once all is read, every watcher that is left has had all its events.
  void Finish() {
    for (Reader& reader : readers_) reader.client.SetRoom(SIZE_MAX);
    cluster_.world().RunFor(seconds(10));
    std::erase_if(readers_, [](const Reader& reader) { return !reader.client.aborted().ok(); });
    EXPECT_EQ(cluster_.hub().behind_count(), 0);
    for (Reader& reader : readers_) {
      Check(reader);
      for (auto& [id, view] : reader.views) EXPECT_EQ(Due(view), nullptr) << "watcher " << id;
    }
    readers_.clear();
    EXPECT_EQ(cluster_.hub().watcher_count(), 0);
  }

 private:
  static constexpr size_t kRooms[] = {0, 1, 3, SIZE_MAX};

  struct View {
    etcdserverpb::WatchCreateRequest request;
    Revision start = 0;
    // How much of the history it is past.
    size_t position = 0;
  };
  struct Reader {
    explicit Reader(Cluster& cluster) : client(cluster) {}
    Client client;
    std::map<int64_t, View> views;
  };

  void Record(const std::string& key, const std::optional<std::string>& value) {
    mvccpb::Event& event = history_.emplace_back();
    event.set_type(value ? mvccpb::Event::PUT : mvccpb::Event::DELETE);
    event.mutable_kv()->set_key(key);
    event.mutable_kv()->set_value(value.value_or(""));
    event.mutable_kv()->set_mod_revision(revision_ + 1);
    if (const auto old = values_.extract(key)) event.mutable_prev_kv()->set_value(old.mapped());
    if (value) values_[key] = *value;
  }

  void Write() {
    const size_t before = history_.size();
    std::string ops;
    const std::string first = AnyKey(dice_);
    if (dice_.Chance(0.2)) {
      ops = fmt::format("success {{ request_delete_range {{ key: '{}' range_end: 'c' }} }}", first);
      for (const auto& [key, value] : std::map(values_)) {
        if (key >= first && key < "c") Record(key, std::nullopt);
      }
    } else {
      for (const std::string& key : std::set{first, AnyKey(dice_)}) {
        // A large value now and then makes the history span pages.
        const std::string value =
            fmt::format("{:x<{}}", revision_, dice_.Chance(0.05) ? 100'000 : 1);
        ops += fmt::format("success {{ request_put {{ key: '{}' value: '{}' }} }}", key, value);
        Record(key, value);
      }
    }
    if (history_.size() > before) ++revision_;
    ASSERT_EQ(cluster_.Write("txn { " + ops + " }").revision(), revision_);
  }

  void Compact() {
    const Revision revision = revision_ - dice_.Below(20);
    if (revision > compacted_) cluster_.Compact(compacted_ = revision);
  }

  void Create(Reader& reader) {
    WatchRequest request;
    etcdserverpb::WatchCreateRequest& create = *request.mutable_create_request();
    std::tie(*create.mutable_key(), *create.mutable_range_end()) = AnyRange(dice_);
    create.set_watch_id(next_id_++);
    if (dice_.Chance(0.7))
      create.set_start_revision(std::max<Revision>(1, revision_ + 5 - dice_.Below(60)));
    create.set_prev_kv(dice_.Chance(0.5));
    create.set_progress_notify(dice_.Chance(0.5));
    if (dice_.Chance(0.3)) create.add_filters(dice_.Chance(0.5) ? create.NOPUT : create.NODELETE);
    reader.views[create.watch_id()].request = create;
    reader.client.Ask(request.DebugString());
  }

  // The next event that the watcher is to get, if there is one yet.
  const mvccpb::Event* Due(View& view) const {
    for (; view.position < history_.size(); ++view.position) {
      const mvccpb::Event& event = history_[view.position];
      const bool filtered = std::ranges::count(view.request.filters(), int{event.type()}) > 0;
      if (event.kv().mod_revision() >= view.start && !filtered &&
          etcd::KeyRange::Of(view.request).Contains(event.kv().key())) {
        return &event;
      }
    }
    return nullptr;
  }

  void ExpectNothingDueThrough(View& view, Revision revision) const {
    const mvccpb::Event* due = Due(view);
    EXPECT_TRUE(due == nullptr || due->kv().mod_revision() > revision)
        << "revision " << due->kv().mod_revision() << " is missing at " << revision;
  }

  void CheckProgress(View& view, Revision revision) {
    if (view.start == 0) return;
    ++tally_.progress;
    EXPECT_GE(revision, view.request.start_revision());
    ExpectNothingDueThrough(view, revision);
  }

  void CheckEvents(View& view, const WatchResponse& response) {
    for (const mvccpb::Event& event : response.events()) {
      ASSERT_NE(Due(view), nullptr) << "revision " << event.kv().mod_revision() << " is not due";
      mvccpb::Event expected = history_[view.position++];
      const bool excused = !event.has_prev_kv() && event.kv().mod_revision() <= compacted_;
      if (!view.request.prev_kv() || excused) expected.clear_prev_kv();
      ASSERT_TRUE(Client::Text(event) == Client::Text(expected))
          << Client::Text(event).substr(0, 40) << " for " << Client::Text(expected).substr(0, 40);
      ++tally_.events;
    }
    EXPECT_EQ(response.header().revision(), response.events().rbegin()->kv().mod_revision());
    ExpectNothingDueThrough(view, response.header().revision());
  }

  void Check(Reader& reader) {
    if (cluster_.hub().behind_count() > 0) ++tally_.behind;
    for (const WatchResponse& response : reader.client.Take()) {
      const Revision revision = response.header().revision();
      if (response.watch_id() == -1) {
        for (auto& [id, view] : reader.views) CheckProgress(view, revision);
        continue;
      }
      const auto found = reader.views.find(response.watch_id());
      if (response.canceled()) {
        if (response.compact_revision() != 0) {
          ++tally_.compacted;
          EXPECT_LT(found->second.start, response.compact_revision());
        }
        if (found != reader.views.end()) ExpectNothingDueThrough(found->second, revision);
        reader.views.erase(response.watch_id());
        continue;
      }
      ASSERT_NE(found, reader.views.end());
      View& view = found->second;
      if (response.created()) {
        view.start =
            view.request.start_revision() > 0 ? view.request.start_revision() : revision + 1;
        ExpectNothingDueThrough(view, revision);
      } else if (response.events().empty()) {
        CheckProgress(view, revision);
      } else {
        CheckEvents(view, response);
      }
    }
  }

  SeededRandom dice_;
  Cluster cluster_;
  Tally& tally_;
  std::list<Reader> readers_;
  std::vector<mvccpb::Event> history_;
  std::map<std::string, std::string> values_;
  Revision revision_ = 1;
  Revision compacted_ = 0;
  int64_t next_id_ = 1;
};

TEST(Watchers, GetNoGapRepeatOrEarlyProgress) {
  constexpr int kUsualSeeds = 40;
  const int seeds = FromEnvironment("QUORATE_SEEDS", kUsualSeeds);
  Tally tally;
  for (int seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Trial trial(seed, tally);
    for (int step = 0; step < 400 && !HasFailure(); ++step) trial.Step();
    trial.Finish();
  }
  // A run in which little happened would pass for the wrong reason. A few seeds are too few for an
  // average, but each thing must still have happened.
  for (const int count :
       {tally.events / 100, tally.progress / 10, tally.compacted, tally.behind, tally.snapshots}) {
    EXPECT_GT(count, seeds >= kUsualSeeds ? seeds : 0);
  }
}

}  // namespace
}  // namespace quorate::watch
