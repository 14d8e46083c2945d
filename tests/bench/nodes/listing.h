#pragma once

#include <cstdint>
#include <functional>

#include "member/common/api/kv.pb.h"
#include "tests/bench/channel.h"
#include "tests/bench/nodes/resources.h"

namespace quorate::bench {

// One list of a resource, page after page at the revision of the first, as an API server makes it.
// It checks each key, value, revision and count. It must outlive its calls.
class Listing {
 public:
  struct Options {
    // 0 asks for all in one response.
    uint64_t page = 0;
    bool keys_only = false;
    // It begins at this object, and stops with the page that reaches `end`.
    uint64_t first = 0;
    uint64_t end = UINT64_MAX;
    std::function<void(const mvccpb::KeyValue&)> visit;
  };

  Listing(const Resource& resource, uint64_t nodes, Channel& channel, Options options);
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  bool done() const { return done_; }
  int64_t revision() const { return revision_; }

  // Waits until it is done. `channels` must include its own.
  absl::Status Await(const Channels& channels) const;

 private:
  void AskForPage();
  absl::Status CheckPage(std::string_view bytes);

  const Resource resource_;
  const uint64_t count_;
  Channel& channel_;
  const Options options_;
  uint64_t next_;
  int64_t revision_ = 0;
  bool done_ = false;
  etcdserverpb::RangeResponse page_;
};

}  // namespace quorate::bench
