#include "member/store/lookup.h"

#include <algorithm>

#include "member/common/base/errors.h"

namespace quorate::store {
namespace {

using etcdserverpb::RangeRequest;
using mvccpb::KeyValue;

// The overhead of a record: the message, its two strings, its pointer and its entry in the lookup.
constexpr uint64_t kBytesPerRecord =
    sizeof(KeyValue) + 2 * sizeof(std::string) + sizeof(void*) + sizeof(KeyChange);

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

void DropValue(KeyValue& record) { std::string().swap(*record.mutable_value()); }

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

Lookup::Lookup(const History& history, const RangeRequest& request,
               etcdserverpb::RangeResponse& response, uint64_t chunk_bytes)
    : request_(&request), response_(&response) {
  const KeyRange range = KeyRange::Of(request);
  const Revision revision = request.revision() > 0 ? request.revision() : history.revision();
  response.mutable_header()->set_revision(history.revision());
  if (request.count_only()) {
    response.set_count(history.index().Count(range, revision));
    return;
  }
  const bool drops_values = request.keys_only() && request.sort_target() != RangeRequest::VALUE;
  const bool stop_at_limit = StopsAtLimit(request);
  const auto at_limit = [&] { return stop_at_limit && std::ssize(puts_) == request.limit(); };
  history.index().Visit(range, [&](const KeyEntry& entry) {
    const KeyChange* put = entry.PutAt(revision);
    if (put == nullptr) return true;
    response.set_more(at_limit() || bytes_ >= chunk_bytes);
    if (response.more()) return false;
    puts_.push_back(*put);
    if (drops_values) Summarize(entry, *put);
    bytes_ +=
        kBytesPerRecord + (drops_values ? sizeof(Summary) + 2 * entry.key.size() : put->bytes);
    return true;
  });
  const bool counts_rest = response.more() && at_limit();
  response.set_count(counts_rest ? history.index().Count(range, revision) : std::ssize(puts_));
}

void Lookup::Summarize(const KeyEntry& entry, const KeyChange& put) {
  const bool current = &put == &entry.changes.back();
  summaries_.push_back({summary_keys_.size(), entry.key.size(), entry.create_revision,
                        current ? entry.version : 0, entry.lease});
  summary_keys_.append(entry.key);
}

absl::Status Lookup::Fill(size_t position, Reader read, KeyValue& record) const {
  if (summaries_.empty()) return read(puts_[position], record);
  const Summary& summary = summaries_[position];
  if (summary.version == 0) {
    QUORATE_RETURN_IF_ERROR(read(puts_[position], record));
    DropValue(record);
    return absl::OkStatus();
  }
  record.set_key(&summary_keys_[summary.key_offset], summary.key_size);
  record.set_create_revision(summary.create_revision);
  record.set_mod_revision(puts_[position].revision);
  record.set_version(summary.version);
  record.set_lease(summary.lease);
  return absl::OkStatus();
}

absl::Status Lookup::Finish(Reader read) const {
  const RangeRequest& request = *request_;
  auto& records = *response_->mutable_kvs();
  const bool sorts_values = request.sort_target() == RangeRequest::VALUE;
  for (size_t position = 0; position < puts_.size(); ++position) {
    KeyValue& record = *records.Add();
    QUORATE_RETURN_IF_ERROR(Fill(position, read, record));
    if (!PassesFilters(request, record)) records.RemoveLast();
  }
  if (!InKeyOrder(request)) {
    const bool descend = request.sort_order() == RangeRequest::DESCEND;
    std::stable_sort(records.pointer_begin(), records.pointer_end(),
                     [&](const KeyValue* a, const KeyValue* b) {
                       return Precedes(request.sort_target(), descend ? *b : *a, descend ? *a : *b);
                     });
  }
  if (request.limit() > 0 && records.size() > request.limit()) {
    records.erase(records.begin() + request.limit(), records.end());
    response_->set_more(true);
  }
  if (request.keys_only() && sorts_values) std::ranges::for_each(records, DropValue);
  return absl::OkStatus();
}

}  // namespace quorate::store
