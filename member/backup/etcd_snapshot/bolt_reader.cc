#include "member/backup/etcd_snapshot/bolt_reader.h"

#include <bit>
#include <cstring>
#include <optional>
#include <vector>

#include "member/backup/etcd_snapshot/bolt_format.h"

namespace quorate::etcd_snapshot {
namespace {

using bolt::kElementBytes;
using bolt::Meta;
using bolt::PageHeader;

constexpr uint64_t kMinPageBytes = 1 << 10;
constexpr uint64_t kMaxPageBytes = 16 << 20;
// These three are far beyond what etcd writes. They bound the stack, memory and time.
constexpr int kMaxDepth = 32;
constexpr uint64_t kMaxNodeBytes = 512 << 20;
constexpr size_t kMaxBuckets = 64;

// `bytes` must be long enough.
template <typename Struct>
Struct Load(std::string_view bytes, size_t offset = 0) {
  Struct value;
  std::memcpy(static_cast<void*>(&value), bytes.data() + offset, sizeof value);
  return value;
}

// Nothing if there is no valid meta page at `offset`.
absl::StatusOr<std::optional<Meta>> ReadMeta(const Input& input, uint64_t offset) {
  if (offset + sizeof(PageHeader) + sizeof(Meta) > input.size()) return std::nullopt;
  std::string bytes;
  QUORATE_RETURN_IF_ERROR(input.Read(offset + sizeof(PageHeader), sizeof(Meta), bytes));
  const auto meta = Load<Meta>(bytes);
  const uint64_t page_bytes = meta.page_bytes;
  const bool valid = meta.magic == Meta::kMagic && meta.version == Meta::kVersion &&
                     meta.checksum == meta.ComputeChecksum() && std::has_single_bit(page_bytes) &&
                     page_bytes >= kMinPageBytes && page_bytes <= kMaxPageBytes;
  if (!valid || (offset != 0 && offset != page_bytes)) return std::nullopt;
  return meta;
}

// A crash may have torn either meta page. Without the first, the offset of the second is unknown.
absl::StatusOr<Meta> ChooseMeta(const Input& input) {
  QUORATE_ASSIGN_OR_RETURN(std::optional<Meta> chosen, ReadMeta(input, 0));
  for (uint64_t offset = kMinPageBytes; offset <= kMaxPageBytes; offset *= 2) {
    if (chosen && chosen->page_bytes != offset) continue;
    QUORATE_ASSIGN_OR_RETURN(const std::optional<Meta> second, ReadMeta(input, offset));
    if (second && (!chosen || second->transaction > chosen->transaction)) chosen = second;
  }
  if (chosen) return *chosen;
  return absl::DataLossError(
      "this is not an etcd snapshot; give the file that `etcdctl snapshot save` wrote, unpacked if "
      "it was compressed");
}

// Extracts the keys and values from a node. They must not overlap, or a small file could expand to
// any amount of data.
class NodeData {
 public:
  NodeData(std::string_view node, size_t count) : node_(node), used_(ElementOffset(count)) {}

  static size_t ElementOffset(size_t index) { return sizeof(PageHeader) + index * kElementBytes; }

  absl::StatusOr<std::string_view> Take(uint64_t offset, uint64_t count) {
    if (offset < used_ || offset + count > node_.size()) return Damaged("a record is out of place");
    used_ = offset + count;
    return node_.substr(offset, count);
  }

 private:
  std::string_view node_;
  uint64_t used_;
};

}  // namespace

absl::Status Damaged(std::string_view fault) {
  return absl::DataLossError(
      fmt::format("the snapshot is damaged: {}; use another copy, or save a new one", fault));
}

// One pass over the tree of one bucket.
class BoltReader::Walk {
 public:
  // Every record must have exactly `flags`.
  Walk(const BoltReader& reader, uint32_t flags, RecordSink sink, std::string_view from = {})
      : reader_(reader), flags_(flags), sink_(sink), from_(from), visited_(reader.pages_) {}

  absl::Status VisitBucket(std::string_view bucket) {
    if (bucket.size() < sizeof(bolt::BucketHeader)) return Damaged("a bucket has no header");
    const uint64_t top_page = Load<bolt::BucketHeader>(bucket).top_page;
    if (top_page != 0) return VisitPage(top_page, 0);
    return VisitNode(bucket.substr(sizeof(bolt::BucketHeader)), 0);
  }

 private:
  absl::Status VisitPage(uint64_t id, int depth) {
    if (depth > kMaxDepth) return Damaged("a tree is too deep");
    QUORATE_RETURN_IF_ERROR(MarkVisited(id));
    const uint64_t page_bytes = reader_.page_bytes_;
    std::string node;
    QUORATE_RETURN_IF_ERROR(reader_.input_->Read(id * page_bytes, page_bytes, node));
    const auto header = Load<PageHeader>(node);
    const uint64_t pages = uint64_t{header.overflow} + 1;
    if (header.id != id || pages * page_bytes > kMaxNodeBytes) {
      return Damaged(fmt::format("page {} has a wrong header", id));
    }
    for (uint64_t i = 1; i < pages; ++i) QUORATE_RETURN_IF_ERROR(MarkVisited(id + i));
    if (pages > 1) {
      QUORATE_RETURN_IF_ERROR(reader_.input_->Read(id * page_bytes, pages * page_bytes, node));
    }
    return VisitNode(node, depth);
  }

  absl::Status MarkVisited(uint64_t id) {
    if (id < bolt::kMetaPages || id >= reader_.pages_) {
      return Damaged(fmt::format("page {} is out of range", id));
    }
    if (visited_[id]) return Damaged(fmt::format("page {} is used twice", id));
    visited_[id] = true;
    return absl::OkStatus();
  }

  absl::Status VisitNode(std::string_view node, int depth) {
    if (node.size() < sizeof(PageHeader)) return Damaged("a node has no header");
    const auto header = Load<PageHeader>(node);
    if (NodeData::ElementOffset(header.count) <= node.size()) {
      if (header.type == bolt::kLeafPage) return VisitLeaf(node, header.count);
      if (header.type == bolt::kBranchPage && header.count > 0) {
        return VisitBranch(node, header.count, depth);
      }
    }
    return Damaged(fmt::format("page {} is neither a leaf nor a branch", header.id.value()));
  }

  absl::Status VisitBranch(std::string_view node, size_t count, int depth) {
    // A child's records are below the key of the next.
    size_t first = 0;
    for (NodeData data(node, count); !from_.empty() && first + 1 < count; ++first) {
      const size_t offset = NodeData::ElementOffset(first + 1);
      const auto next = Load<bolt::BranchElement>(node, offset);
      QUORATE_ASSIGN_OR_RETURN(const std::string_view key,
                               data.Take(offset + next.position, next.key_bytes));
      if (key > from_) break;
    }
    for (size_t i = first; i < count; ++i) {
      const auto element = Load<bolt::BranchElement>(node, NodeData::ElementOffset(i));
      QUORATE_RETURN_IF_ERROR(VisitPage(element.child, depth + 1));
    }
    return absl::OkStatus();
  }

  absl::Status VisitLeaf(std::string_view node, size_t count) {
    NodeData data(node, count);
    for (size_t i = 0; i < count; ++i) {
      const auto element = Load<bolt::LeafElement>(node, NodeData::ElementOffset(i));
      if (element.flags != flags_) return Damaged("a record is of the wrong kind");
      const uint64_t start = NodeData::ElementOffset(i) + element.position;
      QUORATE_ASSIGN_OR_RETURN(const std::string_view key, data.Take(start, element.key_bytes));
      QUORATE_ASSIGN_OR_RETURN(const std::string_view value,
                               data.Take(start + key.size(), element.value_bytes));
      if (key <= last_key_) return Damaged("records are out of order");
      last_key_ = key;
      if (key >= from_) QUORATE_RETURN_IF_ERROR(sink_(key, value));
    }
    return absl::OkStatus();
  }

  const BoltReader& reader_;
  const uint32_t flags_;
  const RecordSink sink_;
  const std::string_view from_;
  std::vector<bool> visited_;
  std::string last_key_;
};

absl::StatusOr<BoltReader> BoltReader::Open(const Input& input) {
  QUORATE_ASSIGN_OR_RETURN(const Meta meta, ChooseMeta(input));
  BoltReader reader(input, meta.page_bytes, meta.pages);
  if (const uint64_t present = input.size() / reader.page_bytes_; present < reader.pages_) {
    return absl::DataLossError(fmt::format(
        "the snapshot is truncated: it has {} of its {} pages; copy it again, or save a new one",
        present, reader.pages_));
  }
  const auto add = [&](std::string_view name, std::string_view bucket) {
    reader.buckets_.emplace(name, bucket);
    return reader.buckets_.size() > kMaxBuckets ? Damaged("it has too many buckets")
                                                : absl::OkStatus();
  };
  QUORATE_RETURN_IF_ERROR(
      Walk(reader, bolt::LeafElement::kIsBucket, add).VisitBucket(bolt::BytesOf(meta.root)));
  return reader;
}

absl::Status BoltReader::Scan(std::string_view bucket, RecordSink sink,
                              std::string_view from) const {
  const auto found = buckets_.find(bucket);
  if (found == buckets_.end()) return absl::OkStatus();
  return Walk(*this, /*flags=*/0, sink, from).VisitBucket(found->second);
}

}  // namespace quorate::etcd_snapshot
