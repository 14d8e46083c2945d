#include "member/watch/large_response.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/replica/replica.h"

namespace quorate::watch {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

}  // namespace

struct LargeResponse::Piece {
  struct Item {
    etcd::EncodedEvent event;
    std::optional<store::KeyChange> replaced;
  };

  // On any thread.
  absl::Status Encode(const engine::Reader& reader) {
    encoded.reserve(bytes);
    for (auto& [event, replaced] : items) {
      std::string& record = event.previous.emplace();
      if (replaced) QUORATE_RETURN_IF_ERROR(store::ReadRecord(reader, *replaced, record));
      etcd::AppendEvent(event, /*with_previous=*/true, encoded);
      event.previous.reset();
    }
    return absl::OkStatus();
  }

  std::vector<Item> items;
  size_t bytes = 0;
  std::string encoded;
};

LargeResponse::LargeResponse(replica::Replica& replica, etcd::WatchSink& sink,
                             const Watcher& watcher, std::shared_ptr<const HistoryPage> page,
                             size_t first, Envelope envelope, size_t fragment_bytes,
                             absl::AnyInvocable<void()> on_sent)
    : replica_(replica),
      sink_(sink),
      key_(watcher.key),
      range_end_(watcher.range_end),
      options_(watcher.event_options),
      fragments_(watcher.fragment),
      page_(std::move(page)),
      revision_((*page_)[first].revision),
      envelope_(std::move(envelope)),
      piece_bytes_(std::min(kPieceBytes, fragment_bytes - etcd::kEnvelopeBytes)),
      with_values_(options_.previous && revision_ > replica.store().history().compacted()),
      on_sent_(std::move(on_sent)),
      position_(first),
      size_(envelope_.header.size() + envelope_.id.size()) {
  for (size_t at = first; InRevision(at); at = NextWanted(at + 1)) size_ += SizeOf((*page_)[at]);
}

bool LargeResponse::InRevision(size_t position) const {
  return position < page_->size() && (*page_)[position].revision == revision_;
}

size_t LargeResponse::NextWanted(size_t position) const {
  const etcd::KeyRange range(key_, range_end_);
  for (; InRevision(position); ++position) {
    const etcd::EncodedEvent& event = (*page_)[position];
    if (range.Contains(event.key) && options_.Wants(event)) break;
  }
  return position;
}

const store::KeyChange* LargeResponse::ReplacedBy(const etcd::EncodedEvent& event) const {
  if (!with_values_) return nullptr;
  return replica_.store().history().Replaced(event.key, event.revision, event.deleted);
}

size_t LargeResponse::SizeOf(const etcd::EncodedEvent& event) const {
  const store::KeyChange* replaced = ReplacedBy(event);
  return etcd::EncodedSize(event, replaced != nullptr ? replaced->bytes : 0);
}

std::shared_ptr<LargeResponse::Piece> LargeResponse::TakePiece() {
  auto piece = std::make_shared<Piece>();
  for (; InRevision(position_); position_ = NextWanted(position_ + 1)) {
    const etcd::EncodedEvent& event = (*page_)[position_];
    const store::KeyChange* replaced = ReplacedBy(event);
    const size_t size = etcd::EncodedSize(event, replaced != nullptr ? replaced->bytes : 0);
    if (piece->bytes > 0 && piece->bytes + size >= piece_bytes_) break;
    piece->items.push_back({event, replaced != nullptr ? std::optional(*replaced) : std::nullopt});
    piece->bytes += size;
  }
  replica_.stats().watch_events += piece->items.size();
  return piece;
}

// Each piece has its own view, so that a slow reader does not keep disk space from being freed.
// Each stream has at most one read, and the memory budget bounds their sum.
void LargeResponse::Continue() {
  if (reading_ || sink_.congested()) return;
  if (with_values_ && revision_ <= replica_.store().history().compacted()) {
    return sink_.Abort(absl::UnavailableError(fmt::format(
        "revision {} was compacted while its events were being sent; watch again", revision_)));
  }
  reading_ = true;
  const std::shared_ptr<Piece> piece = TakePiece();
  Offload(
      replica_.environment().executor, WorkerQueue::kReads,
      [piece, view = replica_.store().View()] { return piece->Encode(*view); },
      [weak = weak_from_this(), piece, &replica = replica_,
       reservation = MemoryReservation(replica_.environment().buffers, piece->bytes)](
          const absl::Status& read) mutable {
        reservation.Set(0);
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
    if (!last) etcd::AppendFragmentFlag(flag);
    sink_.Send({last ? envelope_.header : envelope_.earlier_header, envelope_.id, flag, events});
  } else {
    if (sent_ == 0) events.insert(0, envelope_.header + envelope_.id);
    const size_t offset = std::exchange(sent_, sent_ + events.size());
    QUORATE_CHECK(last ? sent_ == size_ : sent_ < size_,
                  "a response differs from its announced size: sent={} size={}", sent_, size_);
    sink_.SendPiece(events, offset, size_);
  }
  on_sent_();
}

}  // namespace quorate::watch
