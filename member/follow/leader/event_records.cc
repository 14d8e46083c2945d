#include "member/follow/leader/event_records.h"

#include "member/follow/leader/leading.h"

namespace quorate::follow {

absl::Status EventRecords::Add(const etcdserverpb::WatchResponse& response) {
  if (response.compact_revision() != 0) {
    return absl::OutOfRangeError(
        fmt::format("the source has compacted revision {}", next_.revision));
  }
  if (response.canceled()) {
    return absl::UnavailableError("the source has ended the watch: " + response.cancel_reason());
  }
  for (const mvccpb::Event& event : response.events()) QUORATE_RETURN_IF_ERROR(Add(event));
  if (!response.fragment() && !response.events().empty()) EndRevision();
  return absl::OkStatus();
}

absl::Status EventRecords::Add(const mvccpb::Event& event) {
  const store::Revision revision = event.kv().mod_revision();
  if (revision > next_.revision) EndRevision();
  // The first revision has no events if the source began with it, or has compacted it. The store
  // notices if it was needed.
  if (std::exchange(first_, false) && revision == next_.revision + 1) next_.revision = revision;
  if (revision != next_.revision) {
    return absl::OutOfRangeError(
        fmt::format("the source sent revision {} in place of {}", revision, next_.revision));
  }
  mvccpb::KeyValue tombstone;
  const bool deleted = event.type() == mvccpb::Event::DELETE;
  if (deleted) tombstone.set_key(event.kv().key());
  const std::string key = store::HistoryKey(next_);
  const std::string record = (deleted ? tombstone : event.kv()).SerializeAsString();
  AddRecord(key, record, open_);
  if (!deleted && event.kv().lease() != 0) open_.add_named_leases(event.kv().lease());
  ++next_.sub;
  open_bytes_ += key.size() + record.size();
  if (open_bytes_ <= kLargestRevisionBytes) return absl::OkStatus();
  return absl::OutOfRangeError(
      fmt::format("revision {} is too large for one entry of the log", revision));
}

void EventRecords::EndRevision() {
  if (next_.sub == 0) return;
  for (api::Effects::Record& record : *open_.mutable_records())
    *complete_.add_records() = std::move(record);
  complete_.mutable_named_leases()->MergeFrom(open_.named_leases());
  open_.Clear();
  bytes_ += std::exchange(open_bytes_, 0);
  next_ = {next_.revision + 1};
}

api::SourceChanges EventRecords::Take() {
  bytes_ = 0;
  return std::exchange(complete_, {});
}

}  // namespace quorate::follow
