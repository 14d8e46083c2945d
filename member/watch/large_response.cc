#include "member/watch/large_response.h"

#include <algorithm>

#include "member/replica/replica.h"

namespace quorate::watch {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

}  // namespace

struct LargeResponse::Piece {
  struct Item {
    Event event;
    std::optional<store::KeyChange> replaced;
  };

  // On any thread.
  absl::Status Encode(const engine::Reader& reader) {
    encoded.reserve(bytes);
    for (auto& [event, replaced] : items) {
      std::string& record = event.previous.emplace();
      if (replaced) {
        const absl::Status read = reader.Get(store::HistoryKey(*replaced), record);
        if (!read.ok() || record.size() != replaced->bytes) {
          return absl::DataLossError(
              fmt::format("cannot read revision {}: {}", replaced->revision,
                          read.ok() ? "its record has changed in size" : Message(read)));
        }
      }
      AppendEvent(event, /*with_previous=*/true, encoded);
      event.previous.reset();
    }
    return absl::OkStatus();
  }

  std::vector<Item> items;
  size_t bytes = 0;
  std::string encoded;
};

LargeResponse::LargeResponse(replica::Replica& replica, Outlet& outlet, const Watcher& watcher,
                             std::shared_ptr<const Page> page, size_t first, Envelope envelope,
                             size_t fragment_bytes, absl::AnyInvocable<void()> on_sent)
    : replica_(replica),
      outlet_(outlet),
      key_(watcher.key),
      range_end_(watcher.range_end),
      style_(watcher.style),
      fragments_(watcher.fragment),
      page_(std::move(page)),
      revision_((*page_)[first].revision),
      envelope_(std::move(envelope)),
      piece_bytes_(std::min(kPieceBytes, fragment_bytes - kEnvelopeBytes)),
      with_values_(style_.previous && revision_ > replica.store().history().compacted()),
      on_sent_(std::move(on_sent)),
      position_(first),
      size_(envelope_.header.size() + envelope_.id.size()) {
  for (size_t at = first; InRevision(at); at = NextWanted(at + 1)) size_ += SizeOf((*page_)[at]);
}

bool LargeResponse::InRevision(size_t position) const {
  return position < page_->size() && (*page_)[position].revision == revision_;
}

size_t LargeResponse::NextWanted(size_t position) const {
  const store::KeyRange range(key_, range_end_);
  for (; InRevision(position); ++position) {
    const Event& event = (*page_)[position];
    if (range.Contains(event.key) && style_.Wants(event)) break;
  }
  return position;
}

const store::KeyChange* LargeResponse::ReplacedBy(const Event& event) const {
  if (!with_values_) return nullptr;
  return replica_.store().history().Replaced(event.key, event.revision, event.deleted);
}

size_t LargeResponse::SizeOf(const Event& event) const {
  const store::KeyChange* replaced = ReplacedBy(event);
  return EncodedSize(event, replaced != nullptr ? replaced->bytes : 0);
}

std::shared_ptr<LargeResponse::Piece> LargeResponse::TakePiece() {
  auto piece = std::make_shared<Piece>();
  for (; InRevision(position_); position_ = NextWanted(position_ + 1)) {
    const Event& event = (*page_)[position_];
    const store::KeyChange* replaced = ReplacedBy(event);
    const size_t size = EncodedSize(event, replaced != nullptr ? replaced->bytes : 0);
    if (piece->bytes > 0 && piece->bytes + size >= piece_bytes_) break;
    piece->items.push_back({event, replaced != nullptr ? std::optional(*replaced) : std::nullopt});
    piece->bytes += size;
  }
  return piece;
}

// Each piece has a view of its own, so that a slow reader keeps no space on the disk from being
// freed. There is one read for each stream at most, and the budget bounds their sum.
void LargeResponse::Continue() {
  if (reading_ || outlet_.congested()) return;
  if (with_values_ && revision_ <= replica_.store().history().compacted()) {
    return outlet_.Abort(absl::UnavailableError(fmt::format(
        "revision {} was compacted while its events were being sent; watch again", revision_)));
  }
  reading_ = true;
  const std::shared_ptr<Piece> piece = TakePiece();
  Offload(
      replica_.environment().executor, WorkerQueue::kReads,
      [piece, view = replica_.store().View()] { return piece->Encode(*view); },
      [weak = weak_from_this(), piece, &replica = replica_,
       charge = MemoryReservation(replica_.environment().buffers, piece->bytes)](
          const absl::Status& read) mutable {
        charge.Set(0);
        if (!read.ok()) return replica.Fail(read);
        if (const std::shared_ptr<LargeResponse> self = weak.lock()) {
          self->Send(std::move(piece->encoded));
        }
      });
}

void LargeResponse::Send(std::string events) {
  reading_ = false;
  const bool last = !InRevision(position_);
  if (fragments_) {
    std::string flag;
    if (!last) AppendFragmentFlag(flag);
    outlet_.Send({last ? envelope_.header : envelope_.earlier_header, envelope_.id, flag, events});
  } else {
    if (sent_ == 0) events.insert(0, envelope_.header + envelope_.id);
    const size_t offset = std::exchange(sent_, sent_ + events.size());
    QUORATE_CHECK(last ? sent_ == size_ : sent_ < size_,
                  "a response is not as long as it was said to be: sent={} size={}", sent_, size_);
    outlet_.SendPiece(events, offset, size_);
  }
  on_sent_();
}

}  // namespace quorate::watch
