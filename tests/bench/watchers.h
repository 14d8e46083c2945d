#pragma once

#include <cstdint>
#include <functional>

#include "member/common/api/watch.pb.h"
#include "tests/bench/channel.h"

namespace quorate::bench {

// Many watchers, 100 to a stream, and the count of the events that they have yet to receive.
class Watchers {
 public:
  using Describe = std::function<void(uint64_t watcher, etcdserverpb::WatchCreateRequest&)>;
  using Check = std::function<absl::Status(uint64_t watcher, const mvccpb::Event&)>;

  Watchers(uint64_t count, Check check) : count_(count), check_(std::move(check)) {}

  void Create(const Channels& channels, const Describe& describe);
  void Expect(uint64_t events) { due_ += events; }
  bool Waiting() const { return created_ < count_ || received_ < due_; }

 private:
  absl::Status Receive(std::string_view bytes, uint64_t first_of_stream);

  const uint64_t count_;
  const Check check_;
  uint64_t created_ = 0;
  uint64_t due_ = 0;
  uint64_t received_ = 0;
  etcdserverpb::WatchResponse reply_;
};

}  // namespace quorate::bench
