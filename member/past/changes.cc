#include "member/past/changes.h"

#include "member/common/base/errors.h"
#include "member/common/client/past_methods.h"

namespace quorate::past {

absl::Status Validate(const LogRequest& request) {
  if (request.key().empty()) return errors::EmptyKey();
  if (request.limit() > 0 && request.limit() <= client::kMaxLogPage &&
      request.before_revision() >= 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format(
      "the limit must be from 1 to {}, and the revision not negative", client::kMaxLogPage));
}

absl::Status Validate(const ReadPastRequest& request) {
  if (request.key().empty()) return errors::EmptyKey();
  if (request.has_revision() ? request.revision() > 0
                             : request.has_time_ms() || !request.has_archive()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("name a time, or a revision from 1");
}

KeyChange EndOf(const LogRequest& request) {
  if (request.before_revision() == 0) return {INT64_MAX};
  return {request.before_revision(), request.before_sub()};
}

LogResponse::Change Describe(KeyChange change, const mvccpb::KeyValue& record,
                             std::string_view stored) {
  LogResponse::Change described;
  described.set_revision(change.revision);
  described.set_sub(change.sub);
  described.set_key(record.key());
  described.set_deleted(change.deleted);
  described.set_version(record.version());
  described.set_value_bytes(record.value().size());
  described.set_lease(record.lease());
  if (auto author = store::StoredRecord(stored).ParseAuthor()) {
    *described.mutable_author() = *std::move(author);
  }
  return described;
}

}  // namespace quorate::past
