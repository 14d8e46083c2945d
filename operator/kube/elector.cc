#include "operator/kube/elector.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "member/common/base/log.h"
#include "operator/kube/micro_time.h"

namespace quorate::kube {
namespace {

ClientOptions ForElection(ClientOptions options, const ElectionTimings& timings) {
  // A call on a dead connection must time out early enough for another attempt before the deadline.
  options.timeout = std::min(options.timeout, timings.renew_deadline / 3);
  options.tries = 1;
  options.may_write = nullptr;
  options.stop = {};
  return options;
}

std::string HolderOf(const Json& lease) { return TextAt(lease, "/spec/holderIdentity"); }

int SpecNumber(const Json& lease, const std::string& field) {
  const Json::json_pointer path("/spec/" + field);
  return lease.contains(path) && lease[path].is_number_integer() ? lease[path].get<int>() : 0;
}

std::optional<LeaseView> ViewOf(const absl::StatusOr<Json>& lease) {
  if (!lease.ok()) return std::nullopt;
  return LeaseView{.holder = HolderOf(*lease),
                   .duration = std::chrono::seconds(SpecNumber(*lease, "leaseDurationSeconds")),
                   .version = VersionOf(*lease)};
}

Json Acquire(Json lease, const ElectorOptions& options, WallTime now) {
  const bool exists = !lease.is_null();
  lease["metadata"]["namespace"] = options.lease.ns;
  lease["metadata"]["name"] = options.lease.name;
  if (HolderOf(lease) != options.identity) {
    const int transitions = exists ? SpecNumber(lease, "leaseTransitions") + 1 : 0;
    lease["spec"]["leaseTransitions"] = transitions;
    lease["spec"]["holderIdentity"] = options.identity;
    lease["spec"]["acquireTime"] = MicroTime(now);
  }
  lease["spec"]["leaseDurationSeconds"] = options.timings.lease.count();
  // Other candidates ignore this time. They notice the new resourceVersion that it causes.
  lease["spec"]["renewTime"] = MicroTime(now);
  return lease;
}

bool IsConflict(const absl::Status& status) {
  return absl::IsAborted(status) || absl::IsAlreadyExists(status);
}

}  // namespace

Elector::Elector(const Client& client, const Clock& clock, ElectorOptions options)
    : client_(client.With(ForElection(client.options(), options.timings))),
      clock_(clock),
      options_(std::move(options)),
      election_(options_.identity, options_.timings),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Elector::~Elector() {
  thread_.request_stop();
  thread_.join();
  {
    const std::lock_guard lock(mutex_);
    election_.Resign();
  }
  absl::Status status = Release();
  // A cancelled renewal can still reach the server, and conflict with the release.
  if (IsConflict(status)) status = Release();
  if (!status.ok() && !absl::IsNotFound(status)) {
    LogWarning("cannot release the lease, it will expire cause={}", Message(status));
  }
}

bool Elector::StillLeader() const {
  const std::lock_guard lock(mutex_);
  return election_.Leads(clock_.Now());
}

void Elector::Run(const std::stop_token& stop) {
  const Client client = client_.Until(stop);
  while (!stop.stop_requested()) {
    Notify();
    const absl::Status status = TryAcquire(client);
    if (stop.stop_requested()) return;
    if (!status.ok() && !IsConflict(status)) {
      LogWarning("cannot reach the lease, will retry cause={}", Message(status));
    }
    Notify();
    Sleep(options_.timings.retry, stop);
  }
}

absl::Status Elector::TryAcquire(const Client& client) {
  const absl::StatusOr<Json> lease = client.Get(kLease, options_.lease);
  if (!lease.ok() && !absl::IsNotFound(lease.status())) return lease.status();
  const Instant now = clock_.Now();
  {
    const std::lock_guard lock(mutex_);
    if (!election_.ShouldAcquire(ViewOf(lease), now)) return absl::OkStatus();
  }
  const Json acquired = Acquire(lease.value_or(Json()), options_, clock_.Wall());
  QUORATE_RETURN_IF_ERROR(
      (lease.ok() ? client.Update(kLease, acquired) : client.Create(kLease, acquired)).status());
  const std::lock_guard lock(mutex_);
  election_.Acquired(now);
  return absl::OkStatus();
}

absl::Status Elector::Release() const {
  QUORATE_ASSIGN_OR_RETURN(Json lease, client_.Get(kLease, options_.lease));
  if (HolderOf(lease) != options_.identity) return absl::OkStatus();
  lease["spec"]["holderIdentity"] = "";
  return client_.Update(kLease, lease).status();
}

void Elector::Notify() {
  const bool leading = StillLeader();
  if (std::exchange(notified_, leading) == leading) return;
  LogInfo("leadership changed leading={} identity={}", leading, options_.identity);
  if (options_.on_change) options_.on_change(leading);
}

}  // namespace quorate::kube
