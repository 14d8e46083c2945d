// Creating watchers. The cluster decides whether a watcher may read its range, based on the
// watcher's own token.
#include "member/common/api/kv.pb.h"
#include "member/proxy/hub.h"
#include "member/proxy/session.h"

namespace quorate::proxy {
namespace {

using etcdserverpb::RangeRequest;
using etcdserverpb::TxnResponse;

// A member checks the permissions of both branches of a Txn, but runs only one. So this check has
// the same cost for any range and, like a watch, needs no leader.
void RequestPermissionCheck(Upstream& upstream, Caller caller, const WatchSpec& spec,
                            Reply<TxnResponse> reply) {
  etcdserverpb::TxnRequest request;
  RangeRequest& never_run = *request.add_failure()->mutable_request_range();
  never_run.set_key(spec.key);
  never_run.set_range_end(spec.range_end);
  never_run.set_serializable(true);
  caller.timeout = kOwnTimeout;
  upstream.CallAs("/etcdserverpb.KV/Txn", caller, request, std::move(reply));
}

std::unique_ptr<Watcher> NewWatcher(const etcdserverpb::WatchCreateRequest& request,
                                    const KeySpace& keys) {
  auto watcher = std::make_unique<Watcher>();
  watcher->id = request.watch_id();
  watcher->event_options = etcd::EventOptionsOf(request);
  watcher->fragment = request.fragment();
  watcher->progress_notify = request.progress_notify();
  watcher->start = request.start_revision();
  watcher->spec = {.key = etcd::FirstKey(request),
                   .range_end = request.range_end(),
                   .puts = watcher->event_options.puts || !request.progress_notify(),
                   .deletes = watcher->event_options.deletes || !request.progress_notify()};
  keys.AddPrefixToRange(watcher->spec.key, watcher->spec.range_end);
  return watcher;
}

}  // namespace

void Session::Create(const etcdserverpb::WatchCreateRequest& request) {
  if (request.start_revision() < 0) return Reject(0, errors::Compacted.text);
  // Clients match responses to requests by their order, so later requests wait.
  client_.HoldInput(true);
  std::unique_ptr<Watcher> watcher = NewWatcher(request, hub_.context_.keys);
  watcher->trusted_until = hub_.context_.clock.Now() + kTrustTime;
  const WatchSpec& spec = watcher->spec;
  auto on_response =
      [this, watcher = std::move(watcher)](const absl::StatusOr<TxnResponse>& response) mutable {
        if (IsAuthError(response.status()))
          return Reject(watcher->start, etcd::CancelReason(response.status()));
        if (!response.ok()) return client_.Finish(response.status());
        if (const absl::Status valid = CheckRevision(response->header().revision()); !valid.ok())
          return client_.Finish(valid);
        hub_.header_ = response->header();
        if (watcher->spec.range().empty()) return Reject(watcher->start, etcd::kEmptyRangeReason);
        CheckHistory(std::move(watcher), response->header());
      };
  RequestPermissionCheck(hub_.context_.upstream, caller_, spec,
                         lifetime_.Guard(std::move(on_response)));
}

// A shared watch may still have events that the cluster has compacted. A watcher that starts there
// gets a private watch, so that it gets the same response as from a member.
void Session::CheckHistory(std::unique_ptr<Watcher> watcher, const Header& header) {
  if (watcher->start == 0 || watcher->start >= header.revision()) {
    return Admit(std::move(watcher), header);
  }
  RangeRequest request;
  request.set_key(watcher->spec.key);
  request.set_revision(watcher->start);
  request.set_count_only(true);
  request.set_serializable(true);
  auto on_response = [this, header, watcher = std::move(watcher)](const auto& response) mutable {
    watcher->may_share = !IsError(response.status(), errors::Compacted);
    Admit(std::move(watcher), header);
  };
  hub_.context_.upstream.Call(kRangePath, caller_, request,
                              lifetime_.Guard(std::move(on_response)));
}

void Session::Admit(std::unique_ptr<Watcher> admitted, const Header& header) {
  const auto taken = [this](int64_t id) {
    return watchers_.contains(id) || compacted_.contains(id);
  };
  Watcher& watcher = *admitted;
  if (watcher.id != 0 && taken(watcher.id)) return Reject(watcher.start, etcd::kDuplicateIdReason);
  const size_t weight = etcd::WatcherWeight(watcher.spec.key, watcher.spec.range_end);
  const std::string limit_error = etcd::WatcherLimitError(
      weight_ + compacted_.size() + weight, hub_.weight_ + weight, hub_.options_.max_watchers);
  if (!limit_error.empty()) return Reject(watcher.start, limit_error);
  weight_ += weight;
  hub_.weight_ += weight;
  if (watcher.id == 0) {
    while (taken(next_id_)) ++next_id_;
    watcher.id = next_id_++;
  }
  watchers_.emplace(watcher.id, std::move(admitted));
  watcher.session = this;
  watcher.spec.cluster = header.cluster_id();
  watcher.next = header.revision() + 1;
  if (watcher.start != 0) watcher.next = std::min(watcher.next, watcher.start);
  watcher.admitted_at = hub_.context_.clock.Now();
  watcher.shared = watcher.may_share && hub_.MayShare(*this);

  Respond(header, etcd::ResumePoint(watcher.start, header.revision()), watcher.id,
          etcd::CreatedResponse());
  LiftBarrier();
  hub_.Assign(watcher);
  Serve(watcher, watcher.admitted_at);
  client_.HoldInput(false);
}

void Session::Reject(Revision start, const std::string& reason) {
  Respond(hub_.header_, etcd::ResumePoint(start, hub_.header_.revision()), etcd::kNoWatcher,
          etcd::RejectedResponse(reason));
  client_.HoldInput(false);
}

// The watcher has events waiting, but its permission was not checked recently. etcd never cancels a
// watch that loses its permission, so private watches are checked too.
void Session::Recheck(Watcher& watcher) {
  if (watcher.recheck) return;
  if (token_expired_) return OnRechecked(watcher, errors::InvalidToken(), {});
  RequestPermissionCheck(
      hub_.context_.upstream, {caller_.token, caller_.certificate_name}, watcher.spec,
      watcher.recheck.emplace().Guard(
          [this, &watcher, now = hub_.context_.clock.Now()](const auto& response) {
            OnRechecked(watcher, response.status(), now);
          }));
}

void Session::OnRechecked(Watcher& watcher, const absl::Status& result, Instant asked_at) {
  watcher.recheck.reset();
  if (NeedsLogin(result) && !caller_.token.empty()) {
    token_expired_ = true;
  } else if (IsAuthError(result)) {
    return Cancel(watcher, result);
  }
  // If the check failed, a shared watcher waits for the permission cache. A watcher with a private
  // watch gets whatever the member sends for its token.
  if (!result.ok() && watcher.shared) return;
  watcher.trusted_until = (watcher.shared ? asked_at : hub_.context_.clock.Now()) + kTrustTime;
  Wake();
}

}  // namespace quorate::proxy
