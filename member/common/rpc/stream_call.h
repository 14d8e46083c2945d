// The part of a long-running call that is the same for gRPC and the gateway.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "member/common/base/executor.h"
#include "member/common/net/exchange.h"
#include "member/common/net/lifetime.h"
#include "member/common/rpc/call_metrics.h"
#include "member/common/rpc/router.h"
#include "member/common/rpc/stream.h"

namespace quorate::rpc {

// Calls that wait for room in the server's memory budget. They resume in order.
class MemoryWaitQueue {
 public:
  explicit MemoryWaitQueue(Executor& executor) : executor_(executor) {}
  void Add(std::shared_ptr<MemoryBudget> budget, Task resume);

 private:
  void PollLater();
  void Poll();

  Executor& executor_;
  std::deque<std::pair<std::shared_ptr<MemoryBudget>, Task>> waiting_;
  bool poll_due_ = false;
  net::LifetimeToken lifetime_;
};

// Runs a handler on an exchange. A subclass supplies the encoding.
class StreamCall : public Stream {
 public:
  StreamCall(Executor& executor, std::shared_ptr<net::Exchange> exchange,
             const Router::Method& method)
      : executor_(executor), exchange_(std::move(exchange)), method_(method) {}

  const Router::Method& method() const { return method_; }

  // `on_end` is called once, from the loop, when the call has ended. It may destroy the call.
  void Start(CallContext context, google::protobuf::Message& request, CallMeter meter,
             MemoryWaitQueue& memory_waiters, Task on_end);

  void Send(const google::protobuf::Message& response) final;
  void SendEncoded(std::initializer_list<std::string_view> parts) final;
  void SendPiece(std::string_view piece, size_t offset, size_t size) final;
  bool congested() const final { return IsBackedUp() || LacksMemory(); }
  void HoldInput(bool hold) final;
  void NoteRefusal(const absl::Status& status) final { meter_->Refused(status); }
  void Finish(const absl::Status& status) final;

  // The owner must call this before it destroys the call, because the handler's destructor may use
  // the stream.
  void DropHandler() { handler_.reset(); }

 protected:
  // Takes the next request out of the exchange's input. Returns false if no complete request has
  // arrived.
  virtual absl::StatusOr<bool> Read(google::protobuf::Message& request) = 0;
  virtual void Write(std::initializer_list<std::string_view> parts, size_t size) = 0;
  virtual void WritePiece(std::string_view piece, size_t offset, size_t size) = 0;
  virtual void End(const absl::Status& status) = 0;
  // Whether a worker queue has a request or a response of this call. Call Resume when that ends.
  virtual bool busy() const { return false; }

  // Checks the exchange again in a later turn of the loop.
  void Resume();
  net::Exchange& exchange() const { return *exchange_; }
  const std::shared_ptr<net::Exchange>& shared_exchange() const { return exchange_; }

 private:
  bool IsBackedUp() const { return finished_ || busy() || exchange_->congested(); }
  // If it returns true, the handler gets OnWritable when there is memory again.
  bool LacksMemory() const;
  // Whether a message of `size` bytes may be written. If so, it is counted.
  bool BeginMessage(size_t size);
  void Advance();
  void DeliverRequests();

  Executor& executor_;
  const std::shared_ptr<net::Exchange> exchange_;
  const Router::Method& method_;
  std::unique_ptr<StreamHandler> handler_;
  std::optional<CallMeter> meter_;
  Task on_end_;
  absl::Status outcome_ = absl::CancelledError("context canceled");
  // Zero unless a message has been sent only in part.
  size_t next_piece_offset_ = 0;
  bool reading_ = false;
  bool held_ = false;
  bool finished_ = false;
  bool resuming_ = false;
  std::function<void()> on_short_of_memory_;
  mutable bool awaits_memory_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::rpc
