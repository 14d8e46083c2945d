#include "member/replica/image_keeper.h"

namespace quorate::replica {
namespace {

// A new image is due after records of this many times its size. That bounds both the share of the
// writes that goes to images, and the share of a start that goes to records.
constexpr uint64_t kRecordsPerImage = 8;
constexpr uint64_t kRecordsPerImageWhenIdle = 2;
// An image is not worth having if the history is not this many times as large.
constexpr uint64_t kLeastSaving = 4;

}  // namespace

void ImageKeeper::OnNewStore() {
  ++stores_;
  Abandon();
  // Left by a crash, or by the sender of a snapshot.
  unused_images_ = true;
  last_bytes_ = context_.store->loaded_image_bytes();
  last_appended_ = 0;
}

void ImageKeeper::Tick() {
  store::Store& store = *context_.store;
  if (std::exchange(seen_revision_, store.history().revision()) != store.history().revision()) {
    changed_at_ = context_.now;
  }
  // The previous release would not keep the records that an image needs.
  if (store.frozen() || store.format() < 2) return;
  // A compaction does not wait for a disk that is short of space.
  if (store.history().waits_for_image() && !IsAffordable()) {
    if (store.image()) unused_images_ = true;
    store.UseImage(std::nullopt);
    Abandon();
  }
  if (working_ || !store.image_committed()) return;
  if (unused_images_) return DeleteUnusedImages();
  // During a copy, the current revision may be incomplete.
  if (!IsAffordable() || !IsDue() || store.following().copying()) return;
  draft_ = std::make_shared<Draft>(
      Draft{store::ImageWriter(store.history().revision(), context_.options.image_page_changes),
            store.history().appended_bytes(), nullptr});
  store.PrepareForImage(store.history().revision());
  WriteNextPage();
}

bool ImageKeeper::IsAffordable() const {
  return !context_.space.tight &&
         context_.store->history().bytes() >= context_.options.image_min_bytes;
}

bool ImageKeeper::IsDue() const {
  const store::History& history = context_.store->history();
  const bool idle = context_.now - changed_at_ >= context_.options.election_timeout;
  const uint64_t records = last_bytes_ * (idle ? kRecordsPerImageWhenIdle : kRecordsPerImage);
  return history.waits_for_image() || history.appended_bytes() - last_appended_ >=
                                          std::max(records, context_.options.image_min_bytes);
}

void ImageKeeper::WriteNextPage() {
  store::ImageWriter::Page page = draft_->writer.Next(context_.store->history());
  Offload(
      [&engine = *context_.engine, draft = draft_, page = std::move(page),
       last = draft_->writer.done()]() -> absl::Status {
        if (!draft->load) {
          QUORATE_ASSIGN_OR_RETURN(draft->load, engine.BeginBulkLoad());
        }
        QUORATE_RETURN_IF_ERROR(draft->load->Add(page.key, page.value));
        return last ? std::exchange(draft->load, nullptr)->Finish() : absl::OkStatus();
      },
      [this](const absl::Status& status) { OnWritten(status); });
}

void ImageKeeper::OnWritten(const absl::Status& status) {
  // It may have been stored although it was abandoned, or although it failed.
  unused_images_ = true;
  if (!draft_) return;
  store::Store& store = *context_.store;
  const store::ImageWriter& writer = draft_->writer;
  const bool failed =
      !status.ok() || store.frozen() || writer.bytes() > store.history().bytes() / kLeastSaving;
  if (!failed && !writer.done()) return WriteNextPage();
  last_bytes_ = writer.bytes();
  last_appended_ = draft_->appended;
  store.UseImage(failed ? std::nullopt : std::optional(writer.revision()));
  Abandon();
}

// Deleting a large file would block the event loop.
void ImageKeeper::Abandon() {
  if (!draft_) return;
  context_.environment.executor.Offload(
      WorkerQueue::kState, [draft = std::move(draft_)] { draft->load.reset(); }, [] {});
}

void ImageKeeper::DeleteUnusedImages() {
  unused_images_ = false;
  const std::optional<store::Revision> used = context_.store->image();
  Offload([&engine = *context_.engine,
           kept = used ? store::ImagePrefix(*used) : ""] { return engine.DropBulkExcept(kept); },
          [](const absl::Status&) {});
}

void ImageKeeper::Offload(absl::AnyInvocable<absl::Status()> work,
                          absl::AnyInvocable<void(const absl::Status&)> then) {
  working_ = true;
  context_.OffloadDropIfHalted(
      WorkerQueue::kState, std::move(work),
      [this, store = stores_, then = std::move(then)](const absl::Status& status) mutable {
        working_ = false;
        if (store != stores_) return;
        if (!status.ok() && !absl::IsResourceExhausted(status)) return context_.fail(status);
        then(status);
      });
}

}  // namespace quorate::replica
