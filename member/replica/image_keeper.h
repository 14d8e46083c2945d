#pragma once

#include <memory>
#include <optional>

#include "member/replica/context.h"
#include "member/store/index_image.h"

namespace quorate::replica {

// Keeps the stored image of the key index (store/index_image.h) fresh enough for a quick start.
//
// A new image is due when a start would read several times its size in records, and when a
// compaction waits to erase records that the old image needs. Having no image is always safe, so a
// store that is small, is mostly keys, or is short of disk space does without.
class ImageKeeper {
 public:
  explicit ImageKeeper(Context& context) : context_(context) { OnNewStore(); }

  void OnNewStore();
  void Tick();

 private:
  struct Draft {
    store::ImageWriter writer;
    // History::appended_bytes when it began.
    uint64_t appended;
    // Used only on the worker queue.
    std::unique_ptr<engine::BulkLoad> load;
  };

  bool IsDue() const;
  bool IsAffordable() const;
  void WriteNextPage();
  void OnWritten(const absl::Status& status);
  void Abandon();
  void DeleteUnusedImages();
  // Runs `work` on the worker queue, and then `then`, unless the store was replaced meanwhile.
  void Offload(absl::AnyInvocable<absl::Status()> work,
               absl::AnyInvocable<void(const absl::Status&)> then);

  Context& context_;
  std::shared_ptr<Draft> draft_;
  uint64_t stores_ = 0;
  bool working_ = false;
  bool unused_images_ = false;
  // The size of the last image, and History::appended_bytes when it began. An attempt that was
  // abandoned counts too.
  uint64_t last_bytes_ = 0;
  uint64_t last_appended_ = 0;
  store::Revision seen_revision_ = 0;
  Instant changed_at_;
};

}  // namespace quorate::replica
