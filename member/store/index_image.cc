#include "member/store/index_image.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "member/common/api/index_image.pb.h"
#include "member/store/tables.h"

namespace quorate::store {
namespace {

// Big-endian, so that the names sort.
std::string NameOf(uint64_t number) {
  boost::endian::native_to_big_inplace(number);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string PageKey(Revision revision, uint32_t page) {
  return ImagePrefix(revision) + NameOf(page);
}

absl::Status MalformedImage() {
  return absl::DataLossError("the state holds a malformed image of the key index");
}

void AddChange(KeyChange change, api::KeyChanges& changes) {
  changes.add_revisions(change.revision);
  changes.add_subs(change.sub);
  changes.add_deleted(change.deleted);
  changes.add_bytes(change.bytes);
  if (change.author_class == 0 && changes.author_classes().empty()) return;
  changes.mutable_author_classes()->Resize(changes.bytes_size() - 1, 0);
  changes.add_author_classes(change.author_class);
}

bool AllHaveSize(int size, const auto&... fields) { return ((fields.size() == size) && ...); }

absl::StatusOr<std::vector<KeyChange>> DecodeChanges(const api::KeyChanges& changes) {
  const int count = changes.revisions_size();
  const bool has_authors = !changes.author_classes().empty();
  if (!AllHaveSize(count, changes.subs(), changes.deleted(), changes.bytes()) ||
      (has_authors && !AllHaveSize(count, changes.author_classes()))) {
    return MalformedImage();
  }
  std::vector<KeyChange> decoded;
  decoded.reserve(count);
  for (int i = 0; i < count; ++i) {
    decoded.push_back({changes.revisions(i), changes.subs(i), changes.deleted(i), changes.bytes(i),
                       has_authors ? changes.author_classes(i) : 0});
  }
  return decoded;
}

absl::Status LoadPage(const api::IndexPage& page, History& history) {
  const int count = page.shared_bytes_size();
  if (!AllHaveSize(count, page.own_bytes(), page.create_revisions(), page.versions(), page.leases(),
                   page.checksums(), page.change_counts())) {
    return MalformedImage();
  }
  QUORATE_ASSIGN_OR_RETURN(const std::vector<KeyChange> all, DecodeChanges(page.changes()));
  std::span<const KeyChange> changes = all;
  std::string_view keys = page.keys();
  std::string key;
  for (int i = 0; i < count; ++i) {
    if (page.shared_bytes(i) > key.size() || page.own_bytes(i) > keys.size() ||
        page.change_counts(i) > changes.size()) {
      return MalformedImage();
    }
    key.resize(page.shared_bytes(i));
    key.append(keys.substr(0, page.own_bytes(i)));
    history.LoadEntry(
        {{page.create_revisions(i), page.versions(i), page.leases(i), page.checksums(i)},
         key,
         changes.first(page.change_counts(i))});
    keys.remove_prefix(page.own_bytes(i));
    changes = changes.subspan(page.change_counts(i));
  }
  QUORATE_ASSIGN_OR_RETURN(const std::vector<KeyChange> pruned, DecodeChanges(page.pruned()));
  for (const KeyChange change : pruned) history.LoadPruned(change);
  return absl::OkStatus();
}

}  // namespace

std::string ImagePrefix(Revision revision) {
  return RecordKey(Table::kIndexImages, NameOf(revision));
}

// The pruned changes come last. Each change that had left the index before its key's page was
// written is then either among them or erased.
ImageWriter::Page ImageWriter::Next(const History& history) {
  api::IndexPage page;
  next_key_ ? AddKeys(history, page) : AddPruned(history, page);
  page.set_last(done());
  Page encoded{PageKey(revision_, pages_++), page.SerializeAsString()};
  bytes_ += encoded.value.size();
  return encoded;
}

void ImageWriter::AddKeys(const History& history, api::IndexPage& page) {
  // Long keys end a page early.
  const size_t most_key_bytes = size_t{64} * changes_per_page_;
  const std::string first = *std::exchange(next_key_, std::nullopt);
  std::string previous;
  history.index().Visit(KeyRange::From(first), [&](const KeyEntry& entry) {
    if (page.changes().revisions_size() >= changes_per_page_ ||
        page.keys().size() >= most_key_bytes) {
      next_key_ = entry.key;
      return false;
    }
    const size_t shared = std::ranges::mismatch(previous, entry.key).in1 - previous.begin();
    previous = entry.key;
    page.add_shared_bytes(shared);
    page.add_own_bytes(entry.key.size() - shared);
    page.mutable_keys()->append(entry.key.substr(shared));
    page.add_create_revisions(entry.create_revision);
    page.add_versions(entry.version);
    page.add_leases(entry.lease);
    page.add_checksums(entry.checksum);
    page.add_change_counts(entry.changes.size());
    for (const KeyChange change : entry.changes) AddChange(change, *page.mutable_changes());
    return true;
  });
}

void ImageWriter::AddPruned(const History& history, api::IndexPage& page) {
  auto change = history.pruned().lower_bound(*next_pruned_);
  for (int i = 0; i < changes_per_page_ && change != history.pruned().end(); ++i, ++change) {
    AddChange(*change, *page.mutable_pruned());
  }
  next_pruned_ = change == history.pruned().end() ? std::nullopt : std::optional(*change);
}

absl::StatusOr<uint64_t> LoadImage(const engine::Reader& reader, Revision revision,
                                   History& history) {
  api::IndexPage page;
  uint32_t pages = 0;
  uint64_t bytes = 0;
  absl::Status loaded;
  QUORATE_RETURN_IF_ERROR(
      reader.Scan(ImagePrefix(revision), [&](std::string_view key, std::string_view value) {
        if (key != PageKey(revision, pages)) return false;
        ++pages;
        bytes += value.size();
        loaded = Parse(value, page);
        if (loaded.ok()) loaded = LoadPage(page, history);
        return loaded.ok() && !page.last();
      }));
  QUORATE_RETURN_IF_ERROR(loaded);
  if (pages > 0 && !page.last()) return MalformedImage();
  return bytes;
}

}  // namespace quorate::store
