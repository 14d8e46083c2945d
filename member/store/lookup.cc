#include "member/store/lookup.h"

#include <algorithm>
#include <utility>

#include "member/common/base/check.h"
#include "member/common/base/errors.h"

namespace quorate::store {
namespace {

using etcdserverpb::RangeRequest;
using etcdserverpb::RangeResponse;
using mvccpb::KeyValue;

// Small enough that the allocator reuses the memory of one response for the next.
constexpr size_t kPieceBytes = 256 << 10;
// With the largest value of the default limits after it, a chunk is still within the 4 MiB that
// gRPC clients accept by default.
constexpr uint64_t kChunkBytes = 256 << 10;
// The overhead of a parsed record: the message, its two strings and its pointer. JSON takes less.
constexpr uint64_t kBytesPerMessage = sizeof(KeyValue) + 2 * sizeof(std::string) + sizeof(void*);

// A bound of zero is no bound.
bool Within(Revision revision, Revision least, Revision most) {
  return (least == 0 || revision >= least) && (most == 0 || revision <= most);
}

bool PassesFilters(const RangeRequest& request, const KeyValue& record) {
  return Within(record.mod_revision(), request.min_mod_revision(), request.max_mod_revision()) &&
         Within(record.create_revision(), request.min_create_revision(),
                request.max_create_revision());
}

bool Precedes(RangeRequest::SortTarget target, const KeyValue& a, const KeyValue& b) {
  switch (target) {
    case RangeRequest::VERSION:
      return a.version() < b.version();
    case RangeRequest::CREATE:
      return a.create_revision() < b.create_revision();
    case RangeRequest::MOD:
      return a.mod_revision() < b.mod_revision();
    case RangeRequest::VALUE:
      return a.value() < b.value();
    default:
      return a.key() < b.key();
  }
}

using KeyValues = google::protobuf::RepeatedPtrField<KeyValue>;

// These two free their input as they go, so that the keys are never in memory twice.
absl::Status ParseKvs(Pieces pieces, RangeResponse& response) {
  for (std::string& piece : pieces) {
    if (!response.MergeFromString(piece)) {
      return absl::DataLossError("the state holds a malformed mvccpb.KeyValue");
    }
    std::string().swap(piece);
  }
  return absl::OkStatus();
}

Pieces EncodeKvs(KeyValues records) {
  Pieces pieces;
  RangeResponse run;
  size_t bytes = 0;
  for (KeyValue& record : records) {
    bytes += record.ByteSizeLong();
    run.add_kvs()->Swap(&record);
    if (bytes < kPieceBytes && &record != &*records.rbegin()) continue;
    pieces.push_back(std::exchange(run, {}).SerializeAsString());
    bytes = 0;
  }
  return pieces;
}

// Filters and sorts the keys, and then applies the limit.
void Arrange(const RangeRequest& request, RangeResponse& response) {
  KeyValues& records = *response.mutable_kvs();
  const auto passing_end = std::stable_partition(
      records.pointer_begin(), records.pointer_end(),
      [&](const KeyValue* record) { return PassesFilters(request, *record); });
  records.erase(records.begin() + (passing_end - records.pointer_begin()), records.end());

  if (!InKeyOrder(request)) {
    const bool descend = request.sort_order() == RangeRequest::DESCEND;
    std::stable_sort(records.pointer_begin(), records.pointer_end(),
                     [&](const KeyValue* a, const KeyValue* b) {
                       return Precedes(request.sort_target(), descend ? *b : *a, descend ? *a : *b);
                     });
  }
  if (request.limit() > 0 && records.size() > request.limit()) {
    records.erase(records.begin() + request.limit(), records.end());
    response.set_more(true);
  }
  if (!request.keys_only() || request.sort_target() != RangeRequest::VALUE) return;
  for (KeyValue& record : records) std::string().swap(*record.mutable_value());
}

}  // namespace

absl::Status CheckRevision(const History& history, Revision revision) {
  if (revision > history.revision()) return errors::FutureRevision();
  if (revision != 0 && revision < history.compacted()) return errors::Compacted();
  return absl::OkStatus();
}

bool HasFilters(const RangeRequest& request) {
  return request.min_mod_revision() != 0 || request.max_mod_revision() != 0 ||
         request.min_create_revision() != 0 || request.max_create_revision() != 0;
}

bool InKeyOrder(const RangeRequest& request) {
  return request.sort_target() == RangeRequest::KEY &&
         request.sort_order() != RangeRequest::DESCEND;
}

bool StopsAtLimit(const RangeRequest& request) {
  return request.limit() > 0 && InKeyOrder(request) && !HasFilters(request);
}

Lookup::Lookup(const History& history, const RangeRequest& request, RangeResponse& response)
    : Lookup(history, request, response, nullptr, nullptr) {}

Lookup::Lookup(const History& history, const RangeRequest& request, etcd::EncodedRange& response)
    : Lookup(history, request, response.rest, &response.kvs, nullptr) {}

Lookup::Lookup(const History& history, const RangeRequest& request, etcd::RangeChunk& response)
    : Lookup(history, request, response.rest, &response.kvs, &response) {}

Lookup::Lookup(const History& history, const RangeRequest& request, RangeResponse& response,
               Pieces* encoded, etcd::RangeChunk* chunk)
    : request_(&request),
      response_(&response),
      encoded_(encoded),
      chunk_(chunk),
      revision_(request.revision() > 0 ? request.revision() : history.revision()),
      kvs_(/*with_values=*/!request.keys_only() || request.sort_target() == RangeRequest::VALUE,
           chunk != nullptr ? SIZE_MAX : kPieceBytes) {
  response.mutable_header()->set_revision(history.revision());
  if (request.count_only()) {
    response.set_count(history.index().Count(KeyRange::Of(request), revision_));
  } else {
    Walk(history, KeyRange::Of(request));
  }
}

absl::Status Lookup::Continue(const History& history) {
  QUORATE_RETURN_IF_ERROR(CheckRevision(history, revision_));
  const std::string first = *std::exchange(resume_at_, std::nullopt);
  Walk(history, KeyRange(first, request_->range_end()));
  return absl::OkStatus();
}

void Lookup::Walk(const History& history, KeyRange range) {
  const int64_t limit = StopsAtLimit(*request_) ? request_->limit() : INT64_MAX;
  int64_t visits_left = encoded_ != nullptr ? kKeysPerStretch : INT64_MAX;
  history.index().Visit(range, [&](const KeyEntry& entry) {
    if (visits_left-- == 0) {
      resume_at_ = entry.key;
      return false;
    }
    const KeyChange* put = entry.PutAt(revision_);
    if (put == nullptr) return true;
    if (found_ == limit) {
      response_->set_more(true);
      return false;
    }
    if (chunk_ != nullptr && kvs_.bytes() >= kChunkBytes) {
      chunk_->next_key = entry.key;
      return false;
    }
    kvs_.Add(entry, *put);
    ++found_;
    return true;
  });
  response_->set_count(response_->more() ? history.index().Count(KeyRange::Of(*request_), revision_)
                                         : found_);
}

bool Lookup::NeedsMessages() const {
  return encoded_ == nullptr || HasFilters(*request_) || !InKeyOrder(*request_);
}

uint64_t Lookup::bytes() const { return NeedsMessages() ? expanded_bytes() : kvs_.bytes(); }

uint64_t Lookup::expanded_bytes() const { return kvs_.bytes() + found_ * kBytesPerMessage; }

absl::Status Lookup::Finish(RecordReader read) {
  QUORATE_CHECK(!walking(), "finishing a lookup would drop keys: found={}", found_);
  QUORATE_ASSIGN_OR_RETURN(Pieces pieces, std::move(kvs_).Finish(read));
  if (!NeedsMessages()) {
    *encoded_ = std::move(pieces);
    return absl::OkStatus();
  }
  QUORATE_RETURN_IF_ERROR(ParseKvs(std::move(pieces), *response_));
  Arrange(*request_, *response_);
  if (encoded_ != nullptr) *encoded_ = EncodeKvs(std::move(*response_->mutable_kvs()));
  return absl::OkStatus();
}

}  // namespace quorate::store
