#include "member/common/rpc/open_calls.h"

#include "member/common/base/errors.h"

namespace quorate::rpc {
namespace {

// As in etcd. A normal election takes less time.
constexpr int kLeaderlessChecks = 3;

constexpr size_t kMaxOpenCalls = 100'000;

}  // namespace

OpenCalls::OpenCalls(Executor& executor, std::function<bool()> has_leader,
                     Duration election_timeout, size_t max_calls)
    : executor_(executor),
      has_leader_(std::move(has_leader)),
      election_timeout_(election_timeout),
      max_calls_(std::min(max_calls, kMaxOpenCalls)),
      memory_waiters_(executor) {
  CheckLeaderLater();
}

OpenCalls::~OpenCalls() {
  for (const Entry& entry : calls_) entry.call->DropHandler();
}

void OpenCalls::Start(std::unique_ptr<StreamCall> call, CallContext context,
                      google::protobuf::Message& request, CallMeter meter) {
  if (closed_ && !context.caller.trusted()) call->Finish(errors::Stopped());
  if (calls_.size() >= max_calls_ && !context.caller.trusted()) {
    call->Finish(errors::TooManyRequests());
  }
  const auto entry = calls_.insert(calls_.end(), {std::move(call), context.needs_leader});
  entry->call->Start(std::move(context), request, std::move(meter), memory_waiters_, [this, entry] {
    entry->call->DropHandler();
    calls_.erase(entry);
  });
}

void OpenCalls::Close() {
  closed_ = true;
  for (const Entry& entry : calls_) entry.call->Finish(errors::Stopped());
}

void OpenCalls::EndIf(absl::FunctionRef<absl::Status(const Router::Method&)> check) {
  for (const Entry& entry : calls_) {
    if (const absl::Status status = check(entry.call->method()); !status.ok()) {
      entry.call->Finish(status);
    }
  }
}

void OpenCalls::CheckLeaderLater() {
  executor_.After(election_timeout_, lifetime_.Guard([this] {
    CheckLeaderLater();
    leaderless_checks_ = has_leader_() ? 0 : leaderless_checks_ + 1;
    if (leaderless_checks_ < kLeaderlessChecks) return;
    for (const Entry& entry : calls_) {
      if (entry.needs_leader) entry.call->Finish(errors::NoLeader());
    }
  }));
}

}  // namespace quorate::rpc
