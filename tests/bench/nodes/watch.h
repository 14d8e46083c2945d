#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "member/common/api/watch.pb.h"
#include "tests/bench/channel.h"
#include "tests/bench/nodes/writes.h"

namespace quorate::bench {

// An API server's watch of one resource, with previous values, on a stream of its own. It checks
// that each version comes once and in order, and none after a progress report that covers it.
class ResourceWatch {
 public:
  using OnEvent = std::function<void(int64_t revision)>;

  // `objects` is their state at `revision`, after which it begins. It is empty for a resource that
  // nobody writes.
  ResourceWatch(const Resource& resource, std::span<const Stored> objects, int64_t revision,
                Channel& channel, OnEvent on_event);
  ResourceWatch(const ResourceWatch&) = delete;
  ResourceWatch& operator=(const ResourceWatch&) = delete;

  void RequestProgress();

  bool created() const { return created_; }
  uint64_t progress_reports() const { return progress_reports_; }

 private:
  absl::Status Receive(std::string_view bytes);
  absl::Status Check(const mvccpb::Event& event);

  const Resource resource_;
  std::vector<Stored> objects_;
  // It has seen all events up to this one.
  int64_t revision_;
  Channel& channel_;
  const OnEvent on_event_;
  int32_t stream_ = 0;
  bool created_ = false;
  uint64_t progress_reports_ = 0;
  etcdserverpb::WatchResponse reply_;
};

}  // namespace quorate::bench
