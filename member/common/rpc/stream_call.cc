#include "member/common/rpc/stream_call.h"

#include <limits>

#include "member/common/base/check.h"

namespace quorate::rpc {
namespace {

// So that one client cannot monopolise the event loop.
constexpr int kRequestsPerTurn = 256;

constexpr Duration kMemoryPoll = std::chrono::milliseconds(5);
constexpr size_t kResumesPerPoll = 512;

}  // namespace

void MemoryWaitQueue::Add(std::shared_ptr<MemoryBudget> budget, Task resume) {
  waiting_.emplace_back(std::move(budget), std::move(resume));
  PollLater();
}

void MemoryWaitQueue::PollLater() {
  if (waiting_.empty() || std::exchange(poll_due_, true)) return;
  executor_.After(kMemoryPoll, lifetime_.Guard([this] { Poll(); }));
}

void MemoryWaitQueue::Poll() {
  poll_due_ = false;
  for (size_t left = std::min(waiting_.size(), kResumesPerPoll); left > 0; --left) {
    if (!waiting_.front().first->HasRoom(MemoryBudget::Use::kStreams)) break;
    waiting_.front().second();
    waiting_.pop_front();
  }
  PollLater();
}

bool StreamCall::LacksMemory() const {
  const std::shared_ptr<MemoryBudget>& budget = exchange_->remote().budget;
  if (budget->HasRoom(MemoryBudget::Use::kStreams)) return false;
  if (!std::exchange(awaits_memory_, true)) on_short_of_memory_();
  return true;
}

void StreamCall::Start(CallContext context, google::protobuf::Message& request, CallMeter meter,
                       MemoryWaitQueue& memory_waiters, Task on_end) {
  on_short_of_memory_ = [this, &memory_waiters] {
    memory_waiters.Add(exchange_->remote().budget, lifetime_.Guard([this] {
      awaits_memory_ = false;
      Resume();
    }));
  };
  meter_.emplace(std::move(meter));
  on_end_ = std::move(on_end);
  reading_ = method_.kind == Router::Kind::kBidiStream;
  exchange_->KeepOpen();
  Resume();
  if (finished_ || exchange_->closed()) return;
  if (!reading_) {
    if (const absl::Status admitted = meter_->Received(request); !admitted.ok())
      return Finish(admitted);
  }
  Router::OpenResult opened = method_.open(std::move(context), request, *this);
  if (!opened.ok()) return Finish(opened.status());
  handler_ = *std::move(opened);
}

void StreamCall::Send(const google::protobuf::Message& response) {
  SendEncoded({response.SerializeAsString()});
}

bool StreamCall::BeginMessage(size_t size) {
  if (finished_ || exchange_->closed()) return false;
  if (size > std::numeric_limits<int32_t>::max()) {
    meter_->FailedToSend();
    Finish(absl::ResourceExhaustedError("grpc: the response is over 2 GiB; ask for less"));
    return false;
  }
  meter_->Sent(size);
  return true;
}

void StreamCall::SendEncoded(std::initializer_list<std::string_view> parts) {
  QUORATE_CHECK(next_piece_offset_ == 0, "a message is sent inside another: offset={}",
                next_piece_offset_);
  size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  if (BeginMessage(size)) Write(parts, size);
}

void StreamCall::SendPiece(std::string_view piece, size_t offset, size_t size) {
  const size_t end = offset + piece.size();
  QUORATE_CHECK(offset == next_piece_offset_ && end <= size,
                "a piece does not continue its message: offset={} expected={} end={} size={}",
                offset, next_piece_offset_, end, size);
  next_piece_offset_ = end == size ? 0 : end;
  const bool wanted = offset == 0 ? BeginMessage(size) : !finished_ && !exchange_->closed();
  if (wanted) WritePiece(piece, offset, size);
}

void StreamCall::HoldInput(bool hold) {
  if (std::exchange(held_, hold) && !hold) Resume();
}

void StreamCall::Finish(const absl::Status& status) {
  if (std::exchange(finished_, true)) return;
  if (!exchange_->closed()) {
    outcome_ = status;
    End(status);
  }
  Resume();
}

void StreamCall::Resume() {
  if (std::exchange(resuming_, true)) return;
  executor_.Defer(lifetime_.Guard([this] {
    resuming_ = false;
    Advance();
  }));
}

void StreamCall::Advance() {
  if (exchange_->closed()) {
    meter_->End(outcome_);
    return std::exchange(on_end_, nullptr)();
  }
  exchange_->Await(lifetime_.Guard([this] { Advance(); }));
  // Deliver requests first. Otherwise a handler that always has more to send would never see a
  // request to stop.
  DeliverRequests();
  if (handler_ && !congested()) handler_->OnWritable();
}

void StreamCall::DeliverRequests() {
  for (int count = 0; reading_ && !held_ && !IsBackedUp(); ++count) {
    if (count == kRequestsPerTurn) return Resume();
    const std::unique_ptr<google::protobuf::Message> request(method_.request->New());
    const absl::StatusOr<bool> complete = Read(*request);
    if (!complete.ok()) {
      meter_->FailedToReceive();
      return Finish(complete.status());
    }
    if (*complete) {
      meter_->Received(*request).IgnoreError();
      handler_->OnRequest(*request);
      continue;
    }
    if (busy()) return;
    reading_ = !exchange_->input_ended();
    if (!reading_) handler_->OnHalfClose();
    return;
  }
}

}  // namespace quorate::rpc
