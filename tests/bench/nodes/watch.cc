#include "tests/bench/nodes/watch.h"

#include <algorithm>

#include "tests/bench/data.h"

namespace quorate::bench {

ResourceWatch::ResourceWatch(const Resource& resource, std::span<const Stored> objects,
                             int64_t revision, Channel& channel, OnEvent on_event)
    : resource_(resource),
      objects_(objects.begin(), objects.end()),
      revision_(revision),
      channel_(channel),
      on_event_(std::move(on_event)) {
  etcdserverpb::WatchRequest request;
  etcdserverpb::WatchCreateRequest& create = *request.mutable_create_request();
  create.set_key(resource.Prefix());
  create.set_range_end(resource.PrefixEnd());
  create.set_start_revision(revision + 1);
  create.set_prev_kv(true);
  create.set_progress_notify(true);
  stream_ = channel.Start(
      {.method = "/etcdserverpb.Watch/Watch",
       .requests = {request.SerializeAsString()},
       .on_reply = std::bind_front(&ResourceWatch::Receive, this),
       .on_success = [](int /*replies*/) { return absl::DataLossError("a watch ended"); },
       .stays_open = true});
}

void ResourceWatch::RequestProgress() {
  etcdserverpb::WatchRequest request;
  request.mutable_progress_request();
  channel_.Send(stream_, request.SerializeAsString());
}

absl::Status ResourceWatch::Receive(std::string_view bytes) {
  QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
  if (reply_.canceled()) {
    return absl::UnavailableError(
        fmt::format("the watch of {} was sent {}", resource_.name, reply_.ShortDebugString()));
  }
  if (reply_.created()) {
    created_ = true;
  } else if (reply_.events().empty()) {
    ++progress_reports_;
    revision_ = std::max(revision_, reply_.header().revision());
  }
  for (const mvccpb::Event& event : reply_.events()) QUORATE_RETURN_IF_ERROR(Check(event));
  return absl::OkStatus();
}

absl::Status ResourceWatch::Check(const mvccpb::Event& event) {
  const mvccpb::KeyValue& now = event.kv();
  const mvccpb::KeyValue& before = event.prev_kv();
  if (!event.has_prev_kv()) {
    return absl::UnavailableError(fmt::format(
        "the value before revision {} was compacted before it was sent", now.mod_revision()));
  }
  const uint64_t number = resource_.NumberIn(now.key()).value_or(objects_.size());
  if (number >= objects_.size() || now.mod_revision() <= revision_ ||
      before.mod_revision() != objects_[number].mod_revision ||
      now.version() != objects_[number].version + 1 ||
      !IsObject(now.key(), now.version(), now.value()) ||
      !IsObject(now.key(), now.version() - 1, before.value())) {
    return absl::DataLossError(
        fmt::format("after revision {}, the watch of {} got a wrong event for {} at revision {}",
                    revision_, resource_.name, now.key(), now.mod_revision()));
  }
  revision_ = now.mod_revision();
  objects_[number] = {revision_, now.version()};
  on_event_(revision_);
  return absl::OkStatus();
}

}  // namespace quorate::bench
