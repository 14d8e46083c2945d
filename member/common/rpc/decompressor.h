#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/executor.h"
#include "member/common/base/status.h"
#include "member/common/net/exchange.h"
#include "member/common/net/lifetime.h"

namespace quorate::rpc {

// Decompresses gRPC requests. A few bytes can stand for megabytes, so all but small messages go to
// a worker queue, one at a time, and only while the memory budget has room for a large request.
class Decompressor {
 public:
  Decompressor(Executor& executor, size_t max_message_bytes)
      : executor_(executor), max_message_bytes_(max_message_bytes) {}

  size_t max_message_bytes() const { return max_message_bytes_; }

  // Returns nothing if the message is too large for the event loop.
  absl::StatusOr<std::optional<std::string>> ExpandIfSmall(std::string_view compressed) const;

  // The exchange's input must begin with a complete compressed message, and must not be consumed
  // meanwhile. Puts the plain message in its place. `done` is called in a later turn of the loop,
  // unless the exchange has closed.
  void ExpandLater(std::shared_ptr<net::Exchange> exchange, Done done);

  // Puts `message` in the place of the first message of the exchange's input.
  static void ReplaceFirstMessage(net::Exchange& exchange, std::string_view message);

 private:
  void StartFirst();
  void FinishFirst(const absl::StatusOr<std::string>& message);

  Executor& executor_;
  const size_t max_message_bytes_;
  // The first is in the worker queue.
  std::deque<std::pair<std::shared_ptr<net::Exchange>, Done>> waiting_;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::rpc
