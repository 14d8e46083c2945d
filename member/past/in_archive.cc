#include "member/past/in_archive.h"

#include <deque>
#include <map>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/reading/replay.h"
#include "member/store/tables.h"

namespace quorate::past {
namespace {

// What a map needs for an entry, besides the key and the value.
constexpr size_t kBytesPerPageEntry = 256;

// Keeps the last changes before the request's end.
class NewestChanges {
 public:
  explicit NewestChanges(const LogRequest& request) : request_(&request) {}

  void Add(KeyChange change, const mvccpb::KeyValue& record, std::string_view stored) {
    if (!(change < EndOf(*request_))) return;
    kept_.push_back(Describe(change, record, stored));
    bytes_ += record.key().size();
    while (kept_.size() > request_->limit() || (bytes_ > kLogPageBytes && kept_.size() > 1)) {
      bytes_ -= kept_.front().key().size();
      kept_.pop_front();
      more_ = true;
    }
  }

  LogResponse Finish() && {
    LogResponse response;
    for (; !kept_.empty(); kept_.pop_back()) *response.add_changes() = std::move(kept_.back());
    response.set_more(more_);
    return response;
  }

 private:
  const LogRequest* request_;
  std::deque<LogResponse::Change> kept_;
  size_t bytes_ = 0;
  bool more_ = false;
};

// Keeps the last put of each of the first keys. The page's end only ever moves down, so no key
// before it has missed a change.
class FirstKeys {
 public:
  explicit FirstKeys(size_t most_bytes) : most_bytes_(most_bytes) {}

  void Add(KeyChange change, const mvccpb::KeyValue& record, std::string_view /*stored*/) {
    if (!end_.empty() && record.key() >= end_) return;
    if (const auto old = puts_.extract(record.key())) bytes_ -= SizeOf(old.mapped());
    if (change.deleted) return;
    bytes_ += SizeOf(puts_[record.key()] = record);
    while (bytes_ > most_bytes_ && puts_.size() > 1) {
      const auto last = puts_.extract(std::prev(puts_.end()));
      bytes_ -= SizeOf(last.mapped());
      end_ = last.key();
    }
  }

  ReadPastResponse Finish() && {
    ReadPastResponse response;
    for (auto& [key, put] : puts_) *response.add_kvs() = std::move(put);
    response.set_next_key(end_);
    return response;
  }

 private:
  static size_t SizeOf(const mvccpb::KeyValue& put) {
    return 2 * put.key().size() + put.value().size() + kBytesPerPageEntry;
  }

  size_t most_bytes_;
  std::map<std::string, mvccpb::KeyValue> puts_;
  size_t bytes_ = 0;
  std::string end_;
};

// Passes the changes of one range on.
template <typename Collector>
class RangeFilter final : public engine::Replacement {
 public:
  RangeFilter(KeyRange range, Collector& collector) : range_(range), collector_(collector) {}

  absl::Status Add(std::string_view key, std::string_view stored) override {
    if (!key.starts_with(static_cast<char>(store::Table::kHistory))) return absl::OkStatus();
    QUORATE_ASSIGN_OR_RETURN(const KeyChange change,
                             store::DecodeChange(key.substr(1), stored, record_));
    if (range_.Contains(record_.key())) collector_.Add(change, record_, stored);
    return absl::OkStatus();
  }

  absl::Status Install() override { return absl::OkStatus(); }

 private:
  const KeyRange range_;
  Collector& collector_;
  mvccpb::KeyValue record_;
};

// A standby's history may be in its source's archive.
archive::TimelineSelector SelectorFor(const admin::v1::DescribePastResponse& cluster,
                                      const std::vector<archive::Timeline>& timelines) {
  const auto has = [&](uint64_t id) {
    return std::ranges::count(timelines, ClusterId{id}, &archive::Timeline::cluster) > 0;
  };
  if (has(cluster.source_id()) && !has(cluster.cluster_id())) {
    return {.cluster = ClusterId{cluster.source_id()}};
  }
  return {.ancestry = cluster.ancestry(), .cluster = ClusterId{cluster.cluster_id()}};
}

struct Collected {
  archive::RestoredData data;
  // The revisions after this one were undone by a restore.
  Revision kept_through = 0;
};

Revision KeptThrough(const archive::RestorePlan& plan, const archive::RestoredData& data) {
  const auto entry =
      std::ranges::find(plan.history, plan.timeline.name, &archive::Ancestor::timeline);
  if (entry != plan.history.end() && entry->has_left_at()) return entry->left_at().revision();
  return data.whole_from;
}

// `collector` must be empty.
template <typename Collector>
absl::StatusOr<Collected> Collect(const ArchivedPast& past, const archive::RestoreTarget& target,
                                  KeyRange range, Collector& collector) {
  QUORATE_ASSIGN_OR_RETURN(const auto timelines, archive::ListTimelines(*past.archive.bucket));
  QUORATE_ASSIGN_OR_RETURN(
      const archive::RestorePlan plan,
      archive::AwaitRestorePlan(*past.archive.bucket, SelectorFor(past.cluster, timelines), target,
                                SystemClock(), past.progress));
  const Collector empty = collector;
  const auto begin = [&]() -> absl::StatusOr<std::unique_ptr<engine::Replacement>> {
    collector = empty;
    return std::make_unique<RangeFilter<Collector>>(range, collector);
  };
  QUORATE_ASSIGN_OR_RETURN(const archive::RestoredData data,
                           archive::ReplayInto(past.archive, plan, begin, past.progress));
  return Collected{data, KeptThrough(plan, data)};
}

// The highest revision up to `most` that is in the cluster's history in the archive, or zero. Gaps
// and restores leave revisions that are not.
absl::StatusOr<Revision> LastArchived(const ArchivedPast& past, Revision most) {
  bucket::Bucket& bucket = *past.archive.bucket;
  QUORATE_ASSIGN_OR_RETURN(const auto timelines, archive::ListTimelines(bucket));
  QUORATE_ASSIGN_OR_RETURN(
      const archive::SelectedHistory selected,
      archive::SelectHistory(bucket, timelines, SelectorFor(past.cluster, timelines)));
  Revision last = 0;
  for (const archive::Ancestor& ancestor : selected.history) {
    if (!ancestor.has_end() || archive::FindTimeline(timelines, ancestor.timeline()) == nullptr) {
      continue;
    }
    QUORATE_ASSIGN_OR_RETURN(const auto outline, archive::ListOutline(bucket, ancestor.timeline()));
    for (const admin::v1::Window& window : archive::WindowsUntil(outline, ancestor.end())) {
      if (window.first().revision() > most) continue;
      last = std::max(last, std::min(window.last().revision(), most));
    }
  }
  return last;
}

}  // namespace

absl::StatusOr<LogResponse> ArchivedPast::Log(const LogRequest& request) const {
  const KeyChange end = EndOf(request);
  QUORATE_ASSIGN_OR_RETURN(const Revision last, LastArchived(*this, end.revision - (end.sub == 0)));
  if (last == 0) return LogResponse();
  NewestChanges changes(request);
  QUORATE_ASSIGN_OR_RETURN(const Collected found,
                           Collect(*this, {.revision = last}, KeyRange::Of(request), changes));
  LogResponse response = std::move(changes).Finish();
  response.set_first_revision(std::max<Revision>(found.data.whole_from, 1));
  for (LogResponse::Change& change : *response.mutable_changes()) {
    change.set_undone(change.revision() > found.kept_through);
  }
  response.set_last_revision(last);
  return response;
}

absl::StatusOr<ReadPastResponse> ArchivedPast::Read(const ReadPastRequest& request) const {
  archive::RestoreTarget target;
  if (request.has_revision()) target.revision = request.revision();
  if (request.has_time_ms()) target.time_ms = request.time_ms();
  FirstKeys keys(page_bytes);
  QUORATE_ASSIGN_OR_RETURN(const Collected found,
                           Collect(*this, target, KeyRange::Of(request), keys));
  ReadPastResponse response = std::move(keys).Finish();
  response.set_revision(found.data.point.revision());
  response.set_undone(response.revision() > found.kept_through);
  return response;
}

}  // namespace quorate::past
