#include "member/service/diagnosis_service.h"

#include "member/common/client/diagnosis_methods.h"
#include "member/diagnosis/usage_scan.h"
#include "member/replica/replica.h"
#include "member/service/for_root.h"
#include "member/watch/hub.h"
#include "member/watch/session.h"

namespace quorate::service {
namespace {

using admin::v1::TopRequest;
using admin::v1::TopResponse;
using admin::v1::UsageRequest;
using admin::v1::UsageResponse;

constexpr size_t kListedWatchers = 10;
// About half a millisecond.
constexpr int64_t kKeysPerStretch = 4096;

std::string_view NameOfCaller(const host::Host& host, const api::Caller& caller) {
  if (host.data() == nullptr) return caller.certificate_name();
  return host.data()->store().auth().NameOf(caller);
}

void ListSlowWatchers(const host::Host& host, const watch::Hub& hub, TopResponse& response) {
  response.set_watchers_behind(hub.behind_count());
  diagnosis::Greatest<TopResponse::SlowWatcher> furthest(kListedWatchers);
  hub.VisitBehind([&](const watch::Watcher& watcher, etcd::Revision behind) {
    furthest.Offer(behind, [&] {
      using diagnosis::ShortText;
      const diagnosis::Subject subject{ShortText(NameOfCaller(host, watcher.session->user())),
                                       ShortText(watcher.session->client()), ShortText(watcher.key),
                                       ShortText(watcher.range_end)};
      TopResponse::SlowWatcher row;
      *row.mutable_subject() = subject.Encode();
      row.set_revisions_behind(behind);
      return row;
    });
  });
  furthest.MoveTo(*response.mutable_slow_watchers());
}

absl::StatusOr<TopResponse> TopOf(const replica::Replica& replica, const Watches& watches,
                                  const diagnosis::CallRecorder& recorder, TopRequest::By by) {
  if (!TopRequest::By_IsValid(by)) return absl::InvalidArgumentError("`by` is unknown");
  TopResponse response;
  response.set_cluster_id(Raw(watches.host().cluster_id()));
  response.set_member_id(Raw(replica.id()));
  for (const api::Member& member : replica.store().configuration().members()) {
    TopResponse::Member& listed = *response.add_members();
    listed.set_id(member.id());
    listed.set_name(member.name());
    *listed.mutable_client_urls() = member.client_urls();
  }
  recorder.traffic().Report(by, Instant::clock::now(), response);
  if (watches.hub() != nullptr) ListSlowWatchers(watches.host(), *watches.hub(), response);
  for (const auto& slow : recorder.slow_requests().last()) *response.add_slow_requests() = slow;
  return response;
}

UsageResponse UsageOf(const replica::Replica& replica, diagnosis::UsageScan scan) {
  const store::Store& store = replica.store();
  UsageResponse response = std::move(scan).Finish();
  response.set_revision(store.history().revision());
  response.set_compact_revision(std::max<etcd::Revision>(store.history().compacted(), 0));
  response.set_used_bytes(store.bytes());
  response.set_quota_bytes(replica.QuotaBytes());
  response.set_unshipped_bytes(store.history().kept_bytes());
  return response;
}

// It bypasses the admission queue, which the load that is being looked for may have filled.
void ContinueScan(const host::Host& host, std::unique_ptr<diagnosis::UsageScan> scan,
                  Reply<UsageResponse> reply) {
  const absl::StatusOr<replica::Replica*> replica = host.replica();
  if (!replica.ok()) return reply(replica.status());
  const store::Store& store = (*replica)->store();
  if (store.following().copying()) return reply(store::StillCopying());
  if (scan->Continue(store.history(), store.leases(), kKeysPerStretch)) {
    return reply(UsageOf(**replica, std::move(*scan)));
  }
  host.environment().executor.Defer(
      [&host, scan = std::move(scan), reply = std::move(reply)]() mutable {
        ContinueScan(host, std::move(scan), std::move(reply));
      });
}

}  // namespace

std::shared_ptr<diagnosis::CallRecorder> NewCallRecorder(const host::Host& host,
                                                         const diagnosis::Thresholds& thresholds) {
  return std::make_shared<diagnosis::CallRecorder>(
      thresholds, [&host](const api::Caller& caller) { return NameOfCaller(host, caller); });
}

void AddDiagnosisService(rpc::Router& router, const Watches& watches,
                         const diagnosis::CallRecorder& recorder) {
  const host::Host& host = watches.host();
  AddForRoot(
      router, host, client::kTop, requests::Consistency::kSerializable,
      [&](const auto& replica, const auto& /*caller*/, const TopRequest& request,
          Reply<TopResponse> reply) { reply(TopOf(replica, watches, recorder, request.by())); });
  AddForRoot(router, host, client::kUsage, requests::Consistency::kSerializable,
             [&](const auto& /*replica*/, const auto& /*caller*/, const UsageRequest& request,
                 Reply<UsageResponse> reply) {
               const absl::Status valid = diagnosis::UsageScan::Validate(request);
               if (!valid.ok()) return reply(valid);
               ContinueScan(host, std::make_unique<diagnosis::UsageScan>(request),
                            std::move(reply));
             });
}

void ReportSlowRequests(const diagnosis::CallRecorder& recorder, metrics::Page& page) {
  page.Counter("quorate_slow_requests_total", "Requests that were slow, whether logged or not.",
               recorder.slow_requests().count());
}

}  // namespace quorate::service
