#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace quorate::etcd_snapshot {

// Writes sorted records as a bbolt database, page by page. It holds one node for each level of the
// tree, whatever the size of the database.
//
// A database begins with its meta pages, which depend on all that follows. So to stream a database,
// give the same records to two writers: the first writer only measures.
class BoltWriter {
 public:
  static constexpr uint64_t kPageBytes = 4096;

  // Pages after the metas are appended to `output`, which may be drained between calls. With a null
  // `output`, the writer only measures.
  explicit BoltWriter(std::string* output) : output_(output) {}

  // Keys must ascend within a bucket, and have from 1 to bolt::kMaxKeyBytes bytes.
  void Add(std::string_view key, std::string_view value);
  // Names the bucket that holds what was added since the last call. Names must ascend.
  void EndBucket(std::string_view name);
  // Returns the meta pages, which go before the output.
  std::string Finish();

  // The size of the database so far, meta pages included.
  uint64_t size() const { return next_page_ * kPageBytes; }

 private:
  struct Leaf {
    struct Sizes {
      uint32_t key;
      uint32_t value;
    };
    std::vector<Sizes> records;
    std::string data;

    void Add(std::string_view key, std::string_view value);
    size_t size() const;
  };
  struct Child {
    std::string first_key;
    uint64_t page;
  };
  struct Branch {
    std::vector<Child> children;
    size_t bytes = 0;
  };

  void EndLeaf();
  void AddChild(size_t level, Child child);
  void EndBranch(size_t level, size_t count);
  uint64_t WriteLeaf(const Leaf& leaf, uint32_t flags);
  uint64_t WriteNode(uint16_t type, size_t count, std::string_view elements, std::string_view data);

  std::string* const output_;
  uint64_t next_page_ = 2;
  Leaf leaf_;
  // The open node of each level above the leaves, lowest first.
  std::deque<Branch> branches_;
  Leaf buckets_;
};

}  // namespace quorate::etcd_snapshot
