#pragma once

#include <memory>
#include <optional>
#include <string>

#include "member/common/base/executor.h"
#include "member/common/base/memory_budget.h"
#include "member/common/net/grpc_channel.h"
#include "member/proxy/upstream.h"

namespace quorate::proxy {

// One request to a member. The response counts against the memory budget as soon as its size is
// known. If a read's response does not fit, the read is cancelled, and is sent again when there is
// room. Leaving the response unread would make the member close the connection that all clients
// share.
class UnaryCall : public std::enable_shared_from_this<UnaryCall> {
 public:
  using Begin = absl::AnyInvocable<std::shared_ptr<net::ClientCall>(Upstream::OnMessage, Done)>;

  UnaryCall(Executor& executor, std::shared_ptr<MemoryBudget> buffers, Begin begin,
            const google::protobuf::Message& request, Reply<std::string_view> reply);

  // It keeps itself alive until it has replied.
  void Send();

 private:
  absl::Status Admit(size_t size);
  void OnEnd(const absl::Status& status);
  void AwaitMemory(int polls_left);

  Executor& executor_;
  const std::shared_ptr<MemoryBudget> buffers_;
  Begin begin_;
  std::string request_;
  const bool is_read_;
  Reply<std::string_view> reply_;
  MemoryReservation reservation_;
  // The size of the response that did not fit, or zero.
  size_t wanted_ = 0;
  std::optional<std::string> response_;
};

}  // namespace quorate::proxy
