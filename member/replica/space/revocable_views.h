#pragma once

#include <memory>
#include <vector>

#include "member/engine/engine.h"

namespace quorate::replica {

// Views that are read at the pace of a client, a peer or a bucket, and so for any length of time. A
// view keeps on disk all that has been deleted since it was made, so these can be taken back.
class RevocableViews {
 public:
  // Once it is revoked, reads of the result fail with Unavailable. Any thread may read it.
  std::shared_ptr<const engine::Reader> Add(std::shared_ptr<const engine::Reader> view);

  // Something that the present views may hold has been deleted.
  void MarkOutdated();
  bool AnyOutdated();
  // Returns how many there were.
  int RevokeOutdated();

 private:
  class View;

  std::vector<std::weak_ptr<View>> current_;
  std::vector<std::weak_ptr<View>> outdated_;
};

}  // namespace quorate::replica
