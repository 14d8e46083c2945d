#include "member/proxy/unary_call.h"

#include <algorithm>

#include "member/common/api/kv.pb.h"
#include "member/common/base/errors.h"

namespace quorate::proxy {
namespace {

// In total, as long as a member lets a read wait for memory.
constexpr Duration kMemoryPollInterval = std::chrono::milliseconds(10);
constexpr int kMemoryPolls = 500;

bool OnlyReads(const etcdserverpb::TxnRequest& txn) {
  const auto reads = [](const etcdserverpb::RequestOp& op) {
    return op.has_request_range() || (op.has_request_txn() && OnlyReads(op.request_txn()));
  };
  return std::ranges::all_of(txn.success(), reads) && std::ranges::all_of(txn.failure(), reads);
}

bool IsReadOfKeys(const google::protobuf::Message& request) {
  using google::protobuf::DynamicCastToGenerated;
  if (DynamicCastToGenerated<etcdserverpb::RangeRequest>(&request) != nullptr) return true;
  const auto* txn = DynamicCastToGenerated<etcdserverpb::TxnRequest>(&request);
  return txn != nullptr && OnlyReads(*txn);
}

}  // namespace

UnaryCall::UnaryCall(Executor& executor, std::shared_ptr<MemoryBudget> buffers, Begin begin,
                     const google::protobuf::Message& request, Reply<std::string_view> reply)
    : executor_(executor),
      buffers_(std::move(buffers)),
      begin_(std::move(begin)),
      request_(request.SerializeAsString()),
      is_read_(IsReadOfKeys(request)),
      reply_(std::move(reply)),
      reservation_(buffers_) {}

// The call's last callback owns this object, so the other callbacks may capture `this`.
void UnaryCall::Send() {
  const std::shared_ptr<net::ClientCall> call =
      begin_([this](std::string_view bytes) { response_.emplace(bytes); },
             [self = shared_from_this()](const absl::Status& status) { self->OnEnd(status); });
  call->AdmitBy([this](size_t size) { return Admit(size); });
  call->Send(request_);
  call->HalfClose();
  if (!is_read_) std::string().swap(request_);
}

// A write has already taken effect, so its response is always accepted.
absl::Status UnaryCall::Admit(size_t size) {
  const bool has_waited = reservation_.bytes() > 0;
  if (is_read_ && size > MemoryBudget::kOrdinaryBytes && !has_waited &&
      !buffers_->HasRoomForResponse(size)) {
    wanted_ = size;
    return errors::TooManyRequests();
  }
  reservation_.Set(size);
  return absl::OkStatus();
}

void UnaryCall::OnEnd(const absl::Status& status) {
  if (wanted_ > 0) return AwaitMemory(kMemoryPolls);
  // From here on, the receiver of the response counts its memory.
  reservation_.Set(0);
  if (!status.ok()) return reply_(status);
  if (!response_) return reply_(absl::InternalError("proxy: the member sent no response"));
  reply_(std::string_view(*response_));
}

void UnaryCall::AwaitMemory(int polls_left) {
  if (polls_left == 0) return reply_(errors::TooManyRequests());
  executor_.After(kMemoryPollInterval, [this, self = shared_from_this(), polls_left] {
    if (!buffers_->HasRoomForResponse(wanted_)) return AwaitMemory(polls_left - 1);
    reservation_.Set(std::exchange(wanted_, 0));
    Send();
  });
}

}  // namespace quorate::proxy
