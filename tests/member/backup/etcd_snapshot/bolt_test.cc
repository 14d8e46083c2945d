#include <cstring>
#include <set>

#include "member/backup/etcd_snapshot/bolt_format.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/backup/etcd_snapshot/fixtures.h"
#include "tests/support/matchers.h"

namespace quorate::etcd_snapshot {
namespace {

using bolt::BytesOf;
using bolt::PageHeader;
using machines::SeededRandom;
using enum absl::StatusCode;

constexpr size_t kPage = BoltWriter::kPageBytes;

template <typename Struct>
Struct At(const std::string& bytes, size_t offset) {
  Struct value;
  std::memcpy(static_cast<void*>(&value), &bytes.at(offset), sizeof value);
  return value;
}

// Long keys make for deep trees.
Bucket RandomBucket(SeededRandom& dice, int records, int longest_key) {
  Bucket bucket;
  for (int i = 0; i < records; ++i) {
    const std::string key = std::to_string(dice.Next()) + std::string(dice.Below(longest_key), -1);
    bucket[key] = std::string(dice.Below(dice.Chance(0.02) ? 100'000 : 600), dice.Below(256));
  }
  return bucket;
}

// Checks what bbolt needs of a tree and our reader does not. Returns its depth and first key.
std::pair<int, std::string> CheckTree(const std::string& bytes, uint64_t page) {
  const auto header = At<PageHeader>(bytes, page * kPage);
  const size_t first = page * kPage + sizeof header;
  if (header.type == bolt::kLeafPage) {
    const auto element = At<bolt::LeafElement>(bytes, first);
    return {1, bytes.substr(first + element.position, element.key_bytes)};
  }
  EXPECT_GE(header.count, 2);
  std::set<int> depths;
  std::set<std::string> keys;
  for (size_t i = 0; i < header.count; ++i) {
    const size_t offset = first + i * bolt::kElementBytes;
    const auto element = At<bolt::BranchElement>(bytes, offset);
    const auto [depth, key] = CheckTree(bytes, element.child);
    EXPECT_TRUE(key == bytes.substr(offset + element.position, element.key_bytes));
    depths.insert(depth);
    keys.insert(key);
  }
  EXPECT_EQ(depths.size(), 1);
  return {*depths.begin() + 1, *keys.begin()};
}

uint64_t TopPage(const std::string& bytes, const std::string& bucket) {
  const StringInput input(bytes);
  return At<bolt::BucketHeader>(BoltReader::Open(input)->buckets().at(bucket), 0).top_page;
}

TEST(Bolt, RoundTripsTreesOfEveryDepth) {
  std::set<int> depths;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    SeededRandom dice(seed);
    const int longest_key = std::array{4, 500, 3000, 32'000}[seed % 4];
    const Database database = {{"empty", {}},
                               {"large", RandomBucket(dice, seed * seed / 8, longest_key)},
                               {"small", RandomBucket(dice, 3, 4)}};
    const std::string bytes = Encode(database);
    const auto decoded = Decode(bytes);
    ASSERT_OK(decoded);
    EXPECT_TRUE(*decoded == database);
    depths.insert(CheckTree(bytes, TopPage(bytes, "large")).first);
  }
  EXPECT_THAT(depths, testing::IsSupersetOf({1, 2, 3, 4, 5}));
}

TEST(Bolt, ScansFromAnyKey) {
  Bucket bucket;
  for (int i = 0; i < 2000; i += 2) bucket[fmt::format("{:0200}", i)] = std::string(i % 700, 'v');
  const StringInput input(Encode({{"b", bucket}}));
  const BoltReader reader = BoltReader::Open(input).value();
  for (int i = 0; i <= 2000; i += 7) {
    const std::string from = fmt::format("{:0200}", i);
    Bucket found;
    const auto add = [&](std::string_view key, std::string_view value) {
      found.emplace(key, value);
      return absl::OkStatus();
    };
    ASSERT_OK(reader.Scan("b", add, from));
    ASSERT_EQ(found, Bucket(bucket.lower_bound(from), bucket.end())) << i;
  }
}

TEST(Bolt, FillsPagesWhateverTheSizeOfTheValues) {
  for (const size_t value_bytes : {100, 2100, 4200, 9000}) {
    Bucket bucket;
    for (int i = 0; i < 2000; ++i) bucket[std::to_string(i)] = std::string(value_bytes, 'v');
    EXPECT_LT(Encode({{"b", bucket}}).size(), 1.35 * 2000 * (value_bytes + 20)) << value_bytes;
  }
}

std::string MetaPage(uint64_t root, uint64_t pages, uint64_t transaction, size_t page_bytes) {
  bolt::Meta meta{.page_bytes = static_cast<uint32_t>(page_bytes),
                  .root = {root},
                  .pages = pages,
                  .transaction = transaction};
  meta.checksum = meta.ComputeChecksum();
  std::string page =
      std::string(BytesOf(PageHeader{.type = bolt::kMetaPage})).append(BytesOf(meta));
  page.resize(page_bytes);
  return page;
}

std::string Leaf(uint64_t id, uint32_t flags, const std::string& key, const std::string& value) {
  const bolt::LeafElement element{flags, bolt::kElementBytes, static_cast<uint32_t>(key.size()),
                                  static_cast<uint32_t>(value.size())};
  return std::string(BytesOf(PageHeader{id, bolt::kLeafPage, 1})).append(BytesOf(element)) + key +
         value;
}

std::string Branch(uint64_t id, const std::vector<uint64_t>& children) {
  std::string node(
      BytesOf(PageHeader{id, bolt::kBranchPage, static_cast<uint16_t>(children.size())}));
  for (const uint64_t child : children) node.append(BytesOf(bolt::BranchElement{.child = child}));
  return node;
}

// A root that holds the bucket "b".
std::string Root(uint64_t id, uint64_t top_page, const std::string& inline_leaf = "") {
  return Leaf(id, bolt::LeafElement::kIsBucket, "b",
              std::string(BytesOf(bolt::BucketHeader{top_page})) + inline_leaf);
}

// The nodes become pages 2, 3 and so on. The first meta's root is page 2.
std::string Assemble(std::vector<std::string> nodes, size_t page_bytes = kPage,
                     uint64_t second_root = 2, uint64_t second_transaction = 1) {
  const uint64_t pages = nodes.size() + 2;
  std::string bytes = MetaPage(2, pages, 2, page_bytes) +
                      MetaPage(second_root, pages, second_transaction, page_bytes);
  for (std::string& node : nodes) {
    node.resize(page_bytes);
    bytes += node;
  }
  return bytes;
}

TEST(Bolt, ReadsAnInlineBucketWithAnyPageSize) {
  for (const size_t page_bytes : {1024, 4096, 65536}) {
    const auto decoded = Decode(Assemble({Root(2, 0, Leaf(0, 0, "k", "v"))}, page_bytes));
    ASSERT_OK(decoded);
    EXPECT_EQ(*decoded, (Database{{"b", {{"k", "v"}}}}));
  }
}

TEST(Bolt, TakesTheLaterOfTheValidMetas) {
  const std::vector roots = {Root(2, 0, Leaf(0, 0, "k", "first")),
                             Root(3, 0, Leaf(0, 0, "k", "second"))};
  const auto value = [](const std::string& bytes) { return Decode(bytes).value()["b"]["k"]; };
  EXPECT_EQ(value(Assemble(roots, 8192, 3, 3)), "second");
  std::string bytes = Assemble(roots, 8192, 3, 1);
  EXPECT_EQ(value(bytes), "first");
  bytes[60] ^= 1;
  EXPECT_EQ(value(bytes), "second");
  bytes[8192 + 60] ^= 1;
  EXPECT_THAT(Decode(bytes), Fails(kDataLoss, "not an etcd snapshot"));
}

TEST(Bolt, RefusesMalformedTrees) {
  const auto refuses = [](std::vector<std::string> nodes, const char* fault) {
    nodes.insert(nodes.begin(), Root(2, 3));
    EXPECT_THAT(Decode(Assemble(nodes)), Fails(kDataLoss, fault));
  };
  refuses({Branch(3, {4}), Branch(4, {3})}, "page 3 is used twice");
  refuses({Branch(3, {4})}, "page 4 is out of range");
  refuses({Branch(3, {1})}, "page 1 is out of range");
  refuses({Branch(3, {})}, "neither a leaf nor a branch");
  refuses({Leaf(7, 0, "k", "v")}, "page 3 has a wrong header");
  refuses({Leaf(3, 0, "k", std::string(kPage, 'v'))}, "out of place");
  refuses({Leaf(3, 1, "k", "v")}, "wrong kind");
  refuses({Branch(3, {4, 5}), Leaf(4, 0, "k", ""), Leaf(5, 0, "k", "")}, "out of order");
  refuses({std::string(BytesOf(PageHeader{3, bolt::kLeafPage, 0, 1}))}, "page 4 is out of range");
  refuses({std::string(BytesOf(PageHeader{3, bolt::kLeafPage, 300}))}, "neither a leaf");
  std::vector<std::string> chain;
  for (uint64_t id = 3; id < 100; ++id) chain.push_back(Branch(id, {id + 1}));
  refuses(chain, "too deep");
  EXPECT_THAT(Decode(Assemble({Root(2, 0, "short")})), Fails(kDataLoss, "no header"));
}

TEST(Bolt, SurvivesAnyChangeToTheHeadsOfPages) {
  SeededRandom dice(1);
  Bucket bucket;
  for (int i = 0; i < 40; ++i) bucket[std::to_string(i) + std::string(900, 'k')] = "v";
  const std::string sound[] = {Encode({{"a", {}}, {"b", bucket}}),
                               Assemble({Root(2, 0, Leaf(0, 0, "k", "v"))})};
  int refused = 0;
  for (int i = 0; i < 6000; ++i) {
    std::string bytes = dice.Pick(sound);
    for (int flips = 1 + dice.Below(4); flips > 0; --flips) {
      bytes[dice.Below(bytes.size() / kPage) * kPage + dice.Below(96)] ^= 1 << dice.Below(8);
    }
    const absl::Status status = Decode(bytes).status();
    ASSERT_TRUE(status.ok() || absl::IsDataLoss(status)) << status;
    refused += !status.ok();
  }
  EXPECT_GT(refused, 2000);
}

}  // namespace
}  // namespace quorate::etcd_snapshot
