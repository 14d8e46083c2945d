#include "member/past/in_store.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/past/time_cut.h"
#include "member/store/tables.h"

namespace quorate::past {
namespace {

// A walk of this many keys takes about half a millisecond.
constexpr int kKeysPerPage = 4096;
constexpr size_t kPageBytes = 1 << 20;

}  // namespace

ChangeSearch::ChangeSearch(const LogRequest& request, const store::History& history)
    : request_(request),
      newest_(history.revision()),
      end_(std::min(EndOf(request), KeyChange{newest_ + 1})),
      next_key_(request.key()) {}

bool ChangeSearch::Continue(const store::History& history, int64_t budget) {
  compacted_ = history.compacted();
  const std::string first = *std::exchange(next_key_, std::nullopt);
  history.index().Visit(KeyRange(first, request_.range_end()), [&](const store::KeyEntry& entry) {
    if (budget <= 0) next_key_ = entry.key;
    if (!next_key_) budget -= 1 + Add(entry);
    return !next_key_;
  });
  return !next_key_;
}

// Returns how many changes it took.
int64_t ChangeSearch::Add(const store::KeyEntry& entry) {
  const auto visible = entry.changes.subspan(entry.CountHidden(compacted_));
  int64_t taken = 0;
  for (auto next = std::lower_bound(visible.begin(), visible.end(), end_); next != visible.begin();
       ++taken) {
    --next;
    if (found_.size() > request_.limit()) {
      if (*next < found_.top()) break;
      found_.pop();
    }
    found_.push(*next);
  }
  return taken;
}

absl::StatusOr<LogResponse> ChangeSearch::Read(const engine::Reader& view,
                                               const std::stop_token& stop) {
  std::vector<KeyChange> oldest_first;
  for (; !found_.empty(); found_.pop()) oldest_first.push_back(found_.top());
  LogResponse response;
  response.set_first_revision(std::max<Revision>(compacted_, 1));
  response.set_last_revision(newest_);
  std::string stored;
  mvccpb::KeyValue record;
  for (size_t bytes = 0; !oldest_first.empty(); oldest_first.pop_back()) {
    if (stop.stop_requested()) return absl::CancelledError();
    if (std::cmp_equal(response.changes_size(), request_.limit()) || bytes >= kLogPageBytes) break;
    const KeyChange change = oldest_first.back();
    QUORATE_RETURN_IF_ERROR(view.Get(store::HistoryKey(change), stored));
    QUORATE_RETURN_IF_ERROR(store::Parse(store::StoredRecord(stored).record, record));
    *response.add_changes() = Describe(change, record, stored);
    bytes += record.key().size();
  }
  response.set_more(!oldest_first.empty());
  return response;
}

absl::StatusOr<KeyPage> KeyPage::Find(const store::History& history, KeyRange range,
                                      Revision revision) {
  if (revision < history.compacted()) {
    return absl::OutOfRangeError(
        fmt::format("the store's history is compacted past revision {}", revision));
  }
  if (revision > history.revision()) {
    return absl::InvalidArgumentError(fmt::format(
        "revision {} has not happened yet; the newest is {}", revision, history.revision()));
  }
  KeyPage page;
  page.revision_ = revision;
  int keys = 0;
  size_t bytes = 0;
  history.index().Visit(range, [&](const store::KeyEntry& entry) {
    if (++keys > kKeysPerPage || bytes >= kPageBytes) {
      page.next_key_ = entry.key;
      return false;
    }
    if (const KeyChange* put = entry.PutAt(revision)) {
      page.puts_.emplace_back(entry, *put);
      bytes += put->bytes;
    }
    return true;
  });
  return page;
}

absl::StatusOr<ReadPastResponse> KeyPage::Read(const engine::Reader& view) const {
  ReadPastResponse response;
  response.set_revision(revision_);
  response.set_next_key(next_key_);
  std::string bytes;
  for (const store::IndexedRecord& put : puts_) {
    QUORATE_RETURN_IF_ERROR(store::ReadRecord(view, put, bytes));
    QUORATE_RETURN_IF_ERROR(store::Parse(bytes, *response.add_kvs()));
  }
  return response;
}

absl::StatusOr<Revision> RevisionAt(const engine::Reader& view, Revision compacted,
                                    uint64_t time_ms, const std::stop_token& stop) {
  TimeCut cut(time_ms, compacted);
  QUORATE_RETURN_IF_ERROR(store::ScanStored(
      view, {compacted}, [&](KeyChange change, const mvccpb::KeyValue&, std::string_view stored) {
        const std::optional<api::Author> author = store::StoredRecord(stored).ParseAuthor();
        cut.Add(change.revision, author ? std::optional(author->time_ms()) : std::nullopt);
        return !stop.stop_requested();
      }));
  if (stop.stop_requested()) return absl::CancelledError();
  return cut.Result();
}

}  // namespace quorate::past
