// `log` and `undelete` against a store, with no member between them.
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "member/common/client/past_methods.h"
#include "member/common/commands/command_line.h"
#include "member/past/in_store.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/store/store_fixture.h"
#include "tests/support/seeds.h"

namespace quorate::past {
namespace {

using Values = std::map<std::string, std::string>;

class CommandsTest : public store::StoreFixture {
 protected:
  void Put(const std::string& key, const std::string& value) {
    ASSERT_OK(Apply(fmt::format("put {{ key: '{}' value: '{}' }}", key, value)));
  }

  Values ValuesAt(Revision revision) {
    Values values;
    const auto found = Range(FromText<etcdserverpb::RangeRequest>(
        fmt::format("key: 'a' range_end: 'z' revision: {}", revision)));
    for (const auto& kv : found->kvs()) values[kv.key()] = kv.value();
    return values;
  }

  absl::Status Call(std::string_view path, const google::protobuf::Message& request,
                    google::protobuf::Message& response) {
    if (path == client::kWritePast.path) before_write_();
    QUORATE_RETURN_IF_ERROR(store_->Commit());
    const store::History& history = store_->history();
    if (path == client::kLog.path) {
      // Short pages, as large keys would make them.
      LogRequest shorter = dynamic_cast<const LogRequest&>(request);
      shorter.set_limit(std::min(shorter.limit(), 7U));
      ChangeSearch search(shorter, history);
      while (!search.Continue(history, /*budget=*/3)) continue;
      response.CopyFrom(search.Read(*engine_, {}).value());
    } else if (path == client::kReadPast.path) {
      const auto& read = dynamic_cast<const ReadPastRequest&>(request);
      const Revision revision = read.has_revision() ? read.revision() : history.revision();
      response.CopyFrom(
          KeyPage::Find(history, KeyRange::Of(read), revision)->Read(*engine_).value());
    } else if (path == client::kWritePast.path) {
      api::Command command;
      command.mutable_txn()->CopyFrom(request);
      response.CopyFrom(Apply(command)->txn());
    }
    return absl::OkStatus();
  }

  std::function<void()> before_write_ = [] {};
  std::string printed_;
  const commands::Context context_{
      .call = [this](const char* path, const auto& request, auto& response,
                     Duration) { return Call(path, request, response); },
      .print = [this](const std::string& text) { return printed_ = text, absl::OkStatus(); },
      .tell = [](const std::string&) {},
      .json = true};
};

TEST_F(CommandsTest, TheLogHasEachChangeThatACompactionHasLeftOnce) {
  machines::SeededRandom dice(FromEnvironment("QUORATE_SEED", 1));
  // By key, the revisions of its changes, negative for a delete.
  std::map<std::string, std::vector<Revision>> changes;
  for (int step = 0; step < 300; ++step) {
    const std::string key = fmt::format("{}{}", dice.Chance(0.7) ? 'b' : 'c', dice.Below(30));
    const bool deletes = !changes[key].empty() && changes[key].back() > 0 && dice.Chance(0.3);
    deletes ? Apply("delete_range { key: '" + key + "' }").IgnoreError() : Put(key, "");
    changes[key].push_back(store_->history().revision() * (deletes ? -1 : 1));
  }
  constexpr Revision kCompacted = 200;
  ASSERT_OK(Apply("compact { revision: 200 }"));
  std::vector<Revision> expected;
  for (const auto& [key, own] : changes) {
    for (size_t i = 0; i < own.size() && key.starts_with('b'); ++i) {
      const bool lived_on =
          own[i] > 0 && (i + 1 == own.size() || std::abs(own[i + 1]) > kCompacted);
      if (lived_on || std::abs(own[i]) >= kCompacted) expected.push_back(std::abs(own[i]));
    }
  }
  std::ranges::sort(expected, std::greater());
  for (const size_t limit : {size_t{0}, size_t{8}, expected.size() - 1}) {
    ASSERT_OK(commands::ShowLog(context_, {{"b", /*prefix=*/true}, limit}));
    const auto json = nlohmann::json::parse(printed_);
    std::vector<Revision> shown;
    for (const auto& change : json["changes"]) shown.push_back(change["revision"]);
    EXPECT_EQ(shown, std::vector(expected.begin(),
                                 limit == 0 ? expected.end() : expected.begin() + limit));
  }
}

TEST_F(CommandsTest, UndeleteNeverReplacesAWriteThatCameJustBeforeItsOwn) {
  for (int key = 0; key < 5000; ++key) Put(fmt::format("b{}", key), "old");
  const Revision before = store_->history().revision();
  ASSERT_OK(Apply("delete_range { key: 'b' range_end: 'c' }"));
  Values expected = ValuesAt(before);
  auto next = expected.begin();
  before_write_ = [&] {
    while (next != expected.end() && store_->history().index().Find(next->first).live()) ++next;
    if (next != expected.end()) Put(next->first, next->second = "raced");
  };
  ASSERT_OK(commands::Undelete(context_, {.keys = {"b", /*prefix=*/true}, .revision = before}));
  EXPECT_EQ(ValuesAt(0), expected);
  EXPECT_EQ(nlohmann::json::parse(printed_)["counts"]["keep"], 20);
}

TEST(ParseBytesTest, TakesSizesAsPeopleWriteThem) {
  for (const auto& [text, bytes] : std::map<std::string, uint64_t>{{"010", 10},
                                                                   {"7B", 7},
                                                                   {"2k", 2000},
                                                                   {"500 MB", 500'000'000},
                                                                   {"1.5GiB", 3U << 29},
                                                                   {"1Mi", 1 << 20}}) {
    EXPECT_EQ(commands::ParseBytes(text).value_or(0), bytes) << text;
  }
  for (const char* text :
       {"", "b", "i", "1.5", "1i", "-1", "0", "1e3", "1,000", "inf", "1 0", "99999TiB"}) {
    EXPECT_FALSE(commands::ParseBytes(text).ok()) << text;
  }
}

}  // namespace
}  // namespace quorate::past
