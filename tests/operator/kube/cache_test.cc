#include "operator/kube/cache.h"

#include <random>

#include "tests/operator/kube/fixture.h"

namespace quorate::kube {
namespace {

class Caching : public KubeTest {
 protected:
  void Start(CacheOptions options = {}) { Start(client_, std::move(options)); }

  void Start(const Client& client, CacheOptions options) {
    options.on_change = [this](const Object& before, const Object& after) {
      const Key key = KeyOf(after ? *after : *before);
      changes_.Add((!before ? "+" : !after ? "-" : "~") + key.name);
    };
    cache_.emplace(client, kPod, std::move(options));
    ASSERT_TRUE(Eventually([this] { return !Watches().empty(); }));
  }

  // The version that each watch began at.
  std::vector<std::string> Watches() const {
    std::vector<std::string> versions;
    for (const Request& request : server_.Requests()) {
      if (IsWatch(request)) versions.push_back(request.Query("resourceVersion"));
    }
    return versions;
  }

  auto Lists() const {
    return std::ranges::count_if(
        server_.Requests(), [](const Request& request) { return request.query.contains("limit"); });
  }

  std::vector<std::string> Changes(size_t count) const {
    EXPECT_TRUE(changes_.Reaches(count));
    return changes_.All();
  }

  void Disconnect() {
    RespondWith(1'000'000, Failure(503, "ServiceUnavailable", "shutting down"), IsWatch);
    server_.CutWatches();
  }

  void Delete(const Json& object) { ASSERT_OK(client_.Delete(kPod, KeyOf(object), UidOf(object))); }

  Log<std::string> changes_;
  std::optional<Cache> cache_;
};

TEST_F(Caching, ListsThenWatchesFromTheListsVersion) {
  const Json a = Create(Named("a"));
  const Json latest = client_.Create(kSecret, Named("unrelated")).value();
  Start();
  EXPECT_TRUE(cache_->WaitUntilSynced());
  EXPECT_EQ(*cache_->Find({"ns", "a"}), a);
  Create(Named("b", "ns2"));
  ASSERT_OK(client_.Patch(kPod, {"ns", "a"}, {{"spec", 1}}));
  Create(Named("c"));
  Delete(a);
  EXPECT_THAT(Changes(5), ElementsAre("+a", "+b", "~a", "+c", "-a"));
  EXPECT_EQ(cache_->Find({"ns", "a"}), nullptr);
  EXPECT_THAT(cache_->All(), SizeIs(2));
  EXPECT_THAT(cache_->InGroup("ns", ""), ElementsAre(cache_->FindEntry({"ns", "c"})));
  EXPECT_THAT(Watches(), ElementsAre(VersionOf(latest)));
}

TEST_F(Caching, ResumesACutWatchFromTheLastVersionSeen) {
  Start();
  const Json a = Create(Named("a"));
  ASSERT_TRUE(changes_.Reaches(1));
  Disconnect();
  Delete(Create(Named("brief")));
  server_.Intercept(nullptr);
  EXPECT_THAT(Changes(3), ElementsAre("+a", "+brief", "-brief"));
  EXPECT_EQ(Watches().back(), VersionOf(a));
  EXPECT_EQ(Lists(), 1);
}

TEST_F(Caching, TreatsAVersionAsTextAndDropsHalfAnEvent) {
  const std::string events =
      R"({"type": "ADDED", "object": {"metadata": {"name": "a", "resourceVersion": "007 x+&"}}})"
      "\n"
      R"({"type": "ADDED", "object": {"metadata": {"resourceVersion": "8", "name": "b)";
  RespondWith(1'000'000, {.code = 200, .body = events, .end = Response::End::kCut}, IsWatch);
  Start();
  ASSERT_TRUE(Eventually([this] { return Watches().size() >= 2; }));
  EXPECT_EQ(Watches()[1], "007 x+&");
  EXPECT_THAT(Changes(1), ElementsAre("+a"));
}

TEST_F(Caching, ReplacesASilentlyDeadWatch) {
  RespondWith(1, {.code = 200, .end = Response::End::kSilence}, IsWatch);
  Start(client_.With({.timeout = 1s, .watch_length = 1s}), {});
  Create(Named("a"));
  EXPECT_THAT(Changes(1), ElementsAre("+a"));
}

TEST_F(Caching, ABookmarkMovesOnlyTheResumePoint) {
  Create(Named("a"));
  ClientOptions options = Options();
  options.watch_length = 1s;
  Start(client_.With(options), {});
  const Json latest = client_.Create(kSecret, Named("unrelated")).value();
  ASSERT_TRUE(Eventually([&] {
    server_.SendBookmarks();
    return Watches().back() == VersionOf(latest);
  }));
  EXPECT_THAT(changes_.All(), ElementsAre("+a"));
  EXPECT_THAT(cache_->All(), SizeIs(1));
  EXPECT_EQ(Lists(), 1);
}

// The parameter is the response to the resumed watch. If it is empty, the server responds normally.
class LostHistory : public Caching, public testing::WithParamInterface<std::optional<Response>> {};

TEST_P(LostHistory, MakesTheCacheListAgainAndDropWhatVanished) {
  const Json gone = Create(Named("gone"));
  Create(Named("same"));
  Create(Named("edited"));
  Start();
  Disconnect();
  Delete(gone);
  ASSERT_OK(client_.Patch(kPod, {"ns", "edited"}, {{"spec", 1}}));
  Create(Named("new"));
  if (!GetParam()) server_.Compact();
  RespondWith(GetParam() ? 1 : 0, GetParam().value_or(Response()), IsWatch);
  ASSERT_TRUE(changes_.Reaches(6));
  Create(Named("z"));
  EXPECT_THAT(Changes(7),
              ElementsAre("+edited", "+gone", "+same", "-gone", "~edited", "+new", "+z"));
  EXPECT_EQ(cache_->Find({"ns", "gone"}), nullptr);
  EXPECT_EQ(Lists(), 2);
}

std::string CaseName(const testing::TestParamInfo<std::optional<Response>>& info) {
  return info.param ? fmt::format("Http{}", info.param->code) : "InTheStream";
}

const Response kFromTheFuture{
    504, R"({"details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}})"};

INSTANTIATE_TEST_SUITE_P(, LostHistory,
                         testing::Values(std::nullopt, Failure(410, "Expired", "too old"),
                                         Response{200, "garbage\n"}, kFromTheFuture),
                         CaseName);

TEST_F(Caching, FollowsObjectsIntoAndOutOfTheSelection) {
  const auto label = [this](const char* name, const Json& value) {
    ASSERT_OK(client_.Patch(kPod, {"ns", name}, {{"metadata", {{"labels", {{"q.io/c", value}}}}}}));
  };
  Create(Named("a"));
  Create(Named("b"));
  label("a", "demo");
  Start({.selection = {.labels = "q.io/c"}});
  Create(Named("never"));
  label("b", "demo");
  label("a", nullptr);
  EXPECT_THAT(Changes(3), ElementsAre("+a", "+b", "-a"));
}

TEST_F(Caching, KeepsNothingOfAListThatHadToStartOver) {
  const Json gone = Create(Named("a"));
  Create(Named("b"));
  std::atomic<bool> expired = false;
  server_.Intercept([&](const Request& request) -> std::optional<Response> {
    if (request.Query("continue").empty() || expired.exchange(true)) return std::nullopt;
    Delete(gone);
    return Failure(410, "Expired", "too old");
  });
  ClientOptions options = Options();
  options.page_size = 1;
  Start(client_.With(options), {.compressed = true});
  EXPECT_THAT(cache_->Uids(), ElementsAre(testing::Key(Key{"ns", "b"})));
  server_.Intercept(nullptr);
}

TEST_F(Caching, FollowsObjectsFromGroupToGroup) {
  const auto join = [&](const std::string& name, const std::string& group) {
    return client_.Patch(kPod, {"ns", name}, {{"group", group}}).value();
  };
  Create(Named("a"));
  Create(Named("b"));
  Create(Named("elsewhere", "ns2"));
  join("a", "one");
  Start({.group_of = [](const Json& object) { return TextAt(object, "/group"); }});
  EXPECT_THAT(cache_->InGroup("ns", "one"), SizeIs(1));
  EXPECT_THAT(cache_->InGroup("ns", ""), SizeIs(1));
  const Json b = join("b", "one");
  Delete(join("a", "two"));
  ASSERT_TRUE(changes_.Reaches(6));
  EXPECT_THAT(cache_->InGroup("ns", "one"), ElementsAre(cache_->FindEntry(KeyOf(b))));
  EXPECT_EQ(*cache_->Find(KeyOf(b)), b);
  EXPECT_THAT(cache_->InGroup("ns", "two"), IsEmpty());
  EXPECT_THAT(cache_->InGroup("ns", ""), IsEmpty());
}

TEST_F(Caching, OfAnAddOnIsEmptyWhileItsKindIsMissing) {
  const auto uninstall = [&] {
    RespondWith(1'000'000, Failure(404, "NotFound", "no such kind"));
    server_.CutWatches();
  };
  ASSERT_OK(client_.Create(kPodMonitor, Named("a")));
  uninstall();
  const Cache cache(client_, kPodMonitor, {});
  ASSERT_TRUE(cache.WaitUntilSynced());
  EXPECT_THAT(cache.All(), IsEmpty());
  server_.Intercept(nullptr);
  ASSERT_TRUE(Eventually([&] { return cache.All().size() == 1 && !Watches().empty(); }));
  uninstall();
  EXPECT_TRUE(Eventually([&] { return cache.All().empty(); }));
}

TEST_F(Caching, NeitherKeepsNorReportsWhatIsTrimmed) {
  const Json bulk = {{"bulk", 1}, {"metadata", {{"managedFields", {1}}}}};
  Create(Named("listed"));
  ASSERT_OK(client_.Patch(kPod, {"ns", "listed"}, bulk));
  Start({.trim = [](Json& object) { object.erase("bulk"); }});
  Create(Named("watched"));
  const Json patched = client_.Patch(kPod, {"ns", "watched"}, bulk).value();
  Create(Named("z"));
  EXPECT_THAT(Changes(3), ElementsAre("+listed", "+watched", "+z"));
  EXPECT_EQ(VersionOf(*cache_->Find({"ns", "watched"})), VersionOf(patched));
  for (const Object& object : cache_->All()) {
    EXPECT_FALSE(object->contains("bulk") || object->at("metadata").contains("managedFields"));
  }
}

TEST_F(Caching, BacksOffAndIsNotSyncedUntilAListSucceeds) {
  RespondWith(1'000'000, Failure(403, "Forbidden", "cannot list pods"));
  const Cache cache(client_, kPod, {});
  ASSERT_TRUE(Eventually([this] {
    return std::ranges::any_of(waits_.All(), [](Duration wait) { return wait > 1s; });
  }));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_FALSE(cache.WaitUntilSynced(stop.get_token()));
  server_.Intercept(nullptr);
  EXPECT_TRUE(cache.WaitUntilSynced());
}

TEST_F(Caching, BacksOffFromWatchesThatEndAtOnce) {
  RespondWith(1'000'000, {200}, IsWatch);
  Start();
  EXPECT_TRUE(waits_.Reaches(3));
}

TEST_F(Caching, EndsUpEqualToTheServerAfterRandomChangesAndFaults) {
  std::mt19937 random(1);
  Start({.compressed = true});
  for (int step = 0; step < 200; ++step) {
    Json object = Named(std::to_string(random() % 8));
    object["spec"] = step;
    const Json stored = client_.Apply(kPod, object).value();
    if (random() % 3 == 0) Delete(stored);
    if (random() % 20 == 0) server_.CutWatches();
    if (random() % 10 == 0) server_.Compact();
    if (random() % 10 == 0) server_.SendBookmarks();
  }
  const Listing truth = client_.List(kPod, {}).value();
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::equal(cache_->All(), truth.items,
                              [](const Object& a, const Object& b) { return *a == *b; });
  }));
}

}  // namespace
}  // namespace quorate::kube
