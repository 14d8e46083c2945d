// An image of the key index, stored in the engine, so that a start need not read the values.
//
// It is written page by page while the index keeps changing. It is named after the revision at
// which the writing began: it has every change up to there, and some later ones. A start loads the
// pages, and then the history's records after that revision. So those records must all stay in the
// engine for as long as the image is in use (History::HoldAfter).
#pragma once

#include <optional>
#include <string>

#include "member/engine/engine.h"
#include "member/store/history.h"

namespace quorate::api {
class IndexPage;
}

namespace quorate::store {

// What the keys of the pages of one image start with.
std::string ImagePrefix(Revision revision);

class ImageWriter {
 public:
  struct Page {
    std::string key;
    std::string value;
  };

  // A page has about `changes_per_page` changes, or all of one key.
  ImageWriter(Revision revision, int changes_per_page)
      : revision_(revision), changes_per_page_(changes_per_page) {}

  Revision revision() const { return revision_; }
  bool done() const { return !next_key_ && !next_pruned_; }
  uint64_t bytes() const { return bytes_; }
  // All of `history` must be committed.
  Page Next(const History& history);

 private:
  void AddKeys(const History& history, api::IndexPage& page);
  void AddPruned(const History& history, api::IndexPage& page);

  const Revision revision_;
  const int changes_per_page_;
  std::optional<std::string> next_key_ = "";
  std::optional<KeyChange> next_pruned_ = KeyChange();
  uint32_t pages_ = 0;
  uint64_t bytes_ = 0;
};

// Loads the image of `revision` into an empty `history`, and returns its size. That is zero if
// there is no such image, as in a state that arrived as records.
absl::StatusOr<uint64_t> LoadImage(const engine::Reader& reader, Revision revision,
                                   History& history);

}  // namespace quorate::store
