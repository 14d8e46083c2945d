#include "member/backup/etcd_snapshot/bolt_writer.h"

#include "member/backup/etcd_snapshot/bolt_format.h"

namespace quorate::etcd_snapshot {
namespace {

using bolt::BytesOf;
using bolt::kElementBytes;

// bbolt panics when it deletes from a branch that has fewer children.
constexpr size_t kMinChildren = 2;

uint64_t PagesFor(size_t bytes) {
  return (bytes + BoltWriter::kPageBytes - 1) / BoltWriter::kPageBytes;
}

// A leaf takes more pages rather than leave a fifth of them empty, because etcd counts the whole
// file against its quota.
bool ShouldEndLeaf(size_t leaf_bytes, size_t record_bytes) {
  const size_t room = PagesFor(leaf_bytes) * BoltWriter::kPageBytes;
  return leaf_bytes + record_bytes > room && 5 * leaf_bytes >= 4 * room;
}

}  // namespace

void BoltWriter::Leaf::Add(std::string_view key, std::string_view value) {
  records.push_back({static_cast<uint32_t>(key.size()), static_cast<uint32_t>(value.size())});
  data.append(key).append(value);
}

size_t BoltWriter::Leaf::size() const {
  return sizeof(bolt::PageHeader) + records.size() * kElementBytes + data.size();
}

void BoltWriter::Add(std::string_view key, std::string_view value) {
  if (ShouldEndLeaf(leaf_.size(), kElementBytes + key.size() + value.size())) EndLeaf();
  leaf_.Add(key, value);
}

void BoltWriter::EndBucket(std::string_view name) {
  EndLeaf();
  size_t level = 0;
  for (; branches_[level].children.size() > 1; ++level) {
    EndBranch(level, branches_[level].children.size());
  }
  buckets_.Add(name, BytesOf(bolt::BucketHeader{.top_page = branches_[level].children[0].page}));
  branches_.clear();
}

std::string BoltWriter::Finish() {
  bolt::Meta meta{.page_bytes = kPageBytes};
  meta.root.top_page = WriteLeaf(buckets_, bolt::LeafElement::kIsBucket);
  meta.pages = next_page_;
  std::string pages;
  for (uint64_t id = 0; id < bolt::kMetaPages; ++id) {
    meta.transaction = bolt::kMetaPages - id;
    meta.checksum = meta.ComputeChecksum();
    pages.append(BytesOf(bolt::PageHeader{.id = id, .type = bolt::kMetaPage}));
    pages.append(BytesOf(meta));
    pages.resize((id + 1) * kPageBytes);
  }
  return pages;
}

void BoltWriter::EndLeaf() {
  const size_t key_bytes = leaf_.records.empty() ? 0 : leaf_.records[0].key;
  AddChild(0, {leaf_.data.substr(0, key_bytes), WriteLeaf(leaf_, /*flags=*/0)});
  leaf_.records.clear();
  leaf_.data.clear();
}

void BoltWriter::AddChild(size_t level, Child child) {
  if (level == branches_.size()) branches_.emplace_back();
  Branch& branch = branches_[level];
  branch.bytes += kElementBytes + child.first_key.size();
  branch.children.push_back(std::move(child));
  const bool full = sizeof(bolt::PageHeader) + branch.bytes > kPageBytes;
  // Some children stay behind, so that the level's last branch has enough.
  if (full && branch.children.size() >= 2 * kMinChildren) {
    EndBranch(level, branch.children.size() - kMinChildren);
  }
}

// Writes a branch for the first `count` children that wait at `level`.
void BoltWriter::EndBranch(size_t level, size_t count) {
  Branch& branch = branches_[level];
  std::string elements;
  std::string keys;
  for (size_t i = 0; i < count; ++i) {
    const Child& child = branch.children[i];
    elements.append(BytesOf(bolt::BranchElement{
        .position = static_cast<uint32_t>((count - i) * kElementBytes + keys.size()),
        .key_bytes = static_cast<uint32_t>(child.first_key.size()),
        .child = child.page}));
    keys.append(child.first_key);
  }
  Child written{branch.children[0].first_key, WriteNode(bolt::kBranchPage, count, elements, keys)};
  branch.children.erase(branch.children.begin(), branch.children.begin() + count);
  branch.bytes -= elements.size() + keys.size();
  AddChild(level + 1, std::move(written));
}

uint64_t BoltWriter::WriteLeaf(const Leaf& leaf, uint32_t flags) {
  std::string elements;
  auto position = static_cast<uint32_t>(leaf.records.size() * kElementBytes);
  for (const auto [key_bytes, value_bytes] : leaf.records) {
    elements.append(BytesOf(bolt::LeafElement{flags, position, key_bytes, value_bytes}));
    position = position - kElementBytes + key_bytes + value_bytes;
  }
  return WriteNode(bolt::kLeafPage, leaf.records.size(), elements, leaf.data);
}

uint64_t BoltWriter::WriteNode(uint16_t type, size_t count, std::string_view elements,
                               std::string_view data) {
  const size_t bytes = sizeof(bolt::PageHeader) + elements.size() + data.size();
  const uint64_t pages = PagesFor(bytes);
  const bolt::PageHeader header{next_page_, type, static_cast<uint16_t>(count),
                                static_cast<uint32_t>(pages - 1)};
  if (output_ != nullptr) {
    output_->append(BytesOf(header)).append(elements).append(data);
    output_->append(pages * kPageBytes - bytes, '\0');
  }
  next_page_ += pages;
  return header.id;
}

}  // namespace quorate::etcd_snapshot
