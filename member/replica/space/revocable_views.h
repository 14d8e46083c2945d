#pragma once

#include <memory>
#include <vector>

#include "member/engine/engine.h"

namespace quorate::replica {

// Engine views that are read at the speed of a client, a peer or a bucket, and so may stay open for
// a long time. A view keeps deleted data on disk, so these views can be revoked to free space.
class RevocableViews {
 public:
  // Once it is revoked, reads of the result fail with Unavailable. Any thread may read it.
  std::shared_ptr<const engine::Reader> Add(std::shared_ptr<const engine::Reader> view);

  // Call it after deleting data that the open views may still use.
  void MarkOutdated();
  bool AnyOutdated();
  // Returns how many views were revoked.
  int RevokeOutdated();

 private:
  class View;

  std::vector<std::weak_ptr<View>> current_;
  std::vector<std::weak_ptr<View>> outdated_;
};

}  // namespace quorate::replica
