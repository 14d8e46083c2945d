#include "tests/bench/watchers.h"

#include <algorithm>

#include "tests/bench/data.h"

namespace quorate::bench {
namespace {

constexpr uint64_t kWatchersPerStream = 100;

}  // namespace

void Watchers::Create(const Channels& channels, const Describe& describe) {
  for (uint64_t first = 0; first < count_; first += kWatchersPerStream) {
    Call call{.method = "/etcdserverpb.Watch/Watch",
              .on_reply = [this, first](std::string_view bytes) { return Receive(bytes, first); },
              .on_success = [](int /*replies*/) { return absl::DataLossError("a watch ended"); },
              .stays_open = true};
    for (uint64_t i = first; i < std::min(first + kWatchersPerStream, count_); ++i) {
      etcdserverpb::WatchRequest request;
      describe(i, *request.mutable_create_request());
      call.requests.push_back(request.SerializeAsString());
    }
    channels[first / kWatchersPerStream % channels.size()]->Start(std::move(call));
  }
}

// The server numbers a stream's watchers from zero. etcd's proxy would ignore ids of our choice.
absl::Status Watchers::Receive(std::string_view bytes, uint64_t first_of_stream) {
  QUORATE_RETURN_IF_ERROR(Parse(bytes, reply_));
  const uint64_t watcher = first_of_stream + reply_.watch_id();
  if (reply_.canceled() || watcher >= count_) {
    return absl::DataLossError("a watcher was sent " + reply_.ShortDebugString());
  }
  if (reply_.created()) ++created_;
  for (const mvccpb::Event& event : reply_.events()) {
    QUORATE_RETURN_IF_ERROR(check_(watcher, event));
    ++received_;
  }
  return absl::OkStatus();
}

}  // namespace quorate::bench
