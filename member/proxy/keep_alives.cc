#include "member/proxy/keep_alives.h"

#include <algorithm>

namespace quorate::proxy {
namespace {

// A renewal is safe to retry, so callers need not notice that a member has died.
constexpr int kRenewalAttempts = 3;

}  // namespace

void Renewer::Renew(int64_t lease, Callback reply) {
  unsent_[lease].push_back(std::move(reply));
  SendLater();
}

void Renewer::SendLater() {
  if (unsent_.empty() || std::exchange(send_due_, true)) return;
  executor_.Defer(lifetime_.Guard([this] {
    send_due_ = false;
    Send();
  }));
}

void Renewer::Send() {
  if (!stream_) {
    stream_ = upstream_.Open(
        kKeepAlivePath, caller_, [this](std::string_view bytes) { OnMessage(bytes); },
        [this](const absl::Status& status) { OnEnd(status); });
  }
  etcdserverpb::LeaseKeepAliveRequest request;
  for (auto next = unsent_.begin(); next != unsent_.end();) {
    const auto waiting = next++;
    if (!leases_sent_.insert(waiting->first).second) continue;
    request.set_id(waiting->first);
    stream_->Send(request);
    sent_.push_back({waiting->first, std::move(waiting->second)});
    unsent_.erase(waiting);
  }
}

void Renewer::OnMessage(std::string_view bytes) {
  etcdserverpb::LeaseKeepAliveResponse response;
  if (!Parse(bytes, response).ok() || sent_.empty() || response.id() != sent_.front().lease) {
    return OnEnd(absl::InternalError("proxy: the member sent an unexpected keep-alive response"));
  }
  failures_in_a_row_ = 0;
  ReplyToOldest(response);
  SendLater();
}

void Renewer::OnEnd(const absl::Status& status) {
  stream_.reset();
  if (sent_.empty()) return;
  const bool lost = status.ok() || absl::IsUnavailable(status);
  if (absl::IsPermissionDenied(status)) {
    // The error is about one lease, so the other renewals are sent again.
    ReplyToOldest(status);
  } else if (!lost || ++failures_in_a_row_ >= kRenewalAttempts) {
    failures_in_a_row_ = 0;
    const absl::Status error =
        status.ok() ? absl::UnavailableError(
                          "proxy: the member ended the keep-alive stream without a response")
                    : status;
    while (!sent_.empty()) ReplyToOldest(error);
  }
  for (Request& request : std::exchange(sent_, {})) {
    std::ranges::move(request.replies, std::back_inserter(unsent_[request.lease]));
  }
  leases_sent_.clear();
  SendLater();
}

void Renewer::ReplyToOldest(const absl::StatusOr<etcdserverpb::LeaseKeepAliveResponse>& outcome) {
  Request request = std::move(sent_.front());
  sent_.pop_front();
  leases_sent_.erase(request.lease);
  for (Callback& reply : request.replies) reply(outcome);
}

std::shared_ptr<Renewer> KeepAlives::For(const Caller& caller) {
  const auto [entry, is_new] = renewers_.try_emplace({caller.token, caller.certificate_name});
  if (!is_new) return entry->second.lock();
  std::shared_ptr<Renewer> renewer(
      new Renewer(executor_, upstream_, {caller.token, caller.certificate_name}),
      [this, entry = entry](const Renewer* last) {
        renewers_.erase(entry);
        delete last;
      });
  entry->second = renewer;
  return renewer;
}

}  // namespace quorate::proxy
