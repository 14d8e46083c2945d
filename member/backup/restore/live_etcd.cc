#include "member/backup/restore/live_etcd.h"

#include <absl/container/flat_hash_set.h>

#include "member/common/api/kv.pb.h"
#include "member/common/api/lease.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/api/watch.pb.h"

namespace quorate::restore {

absl::StatusOr<LiveEtcd> LiveEtcd::Connect(const admin::v1::EtcdSource& source,
                                           const std::stop_token& stop) {
  absl::Status failure = absl::InvalidArgumentError("no endpoint of etcd is given");
  for (const std::string& endpoint : source.endpoints()) {
    QUORATE_ASSIGN_OR_RETURN(
        BlockingClient::Options options,
        BlockingClient::OptionsFor(endpoint,
                                   {source.authority(), source.certificate(), source.key()}));
    options.stop = stop;
    LiveEtcd etcd(endpoint, BlockingClient(std::move(options)));
    failure = etcd.WithContext(etcd.LogInAndReadRevision(source));
    if (failure.ok()) return etcd;
  }
  return failure;
}

absl::Status LiveEtcd::LogInAndReadRevision(const admin::v1::EtcdSource& source) {
  if (!source.password().empty()) {
    QUORATE_RETURN_IF_ERROR(
        client_.LogIn(source.username().empty() ? "root" : source.username(), source.password()));
  }
  etcdserverpb::RangeRequest read;
  read.set_key("health");
  read.set_count_only(true);
  etcdserverpb::RangeResponse response;
  QUORATE_RETURN_IF_ERROR(client_.Call("/etcdserverpb.KV/Range", read, response));
  revision_ = response.header().revision();
  return absl::OkStatus();
}

absl::StatusOr<bool> LiveEtcd::WasWrittenAfter(int64_t copied) const {
  etcdserverpb::LeaseLeasesResponse listed;
  QUORATE_RETURN_IF_ERROR(WithContext(
      client_.Call("/etcdserverpb.Lease/LeaseLeases", etcdserverpb::LeaseLeasesRequest(), listed)));
  absl::flat_hash_set<int64_t> alive = {0};
  for (const etcdserverpb::LeaseStatus& lease : listed.leases()) alive.insert(lease.id());

  etcdserverpb::WatchRequest request;
  etcdserverpb::WatchCreateRequest& create = *request.mutable_create_request();
  create.set_key(std::string(1, '\0'));
  create.set_range_end(std::string(1, '\0'));
  create.set_start_revision(copied + 1);
  create.set_prev_kv(true);
  etcdserverpb::WatchResponse response;
  std::optional<absl::StatusOr<bool>> written;
  const absl::Status ended = client_.Stream("/etcdserverpb.Watch/Watch", request, response, [&] {
    const auto unknown = absl::OutOfRangeError(fmt::format(
        "etcd at {} has changed since revision {}, and no longer has the history that would tell "
        "writes from the ends of leases",
        endpoint_, copied));
    if (response.canceled()) written.emplace(unknown);
    for (const mvccpb::Event& event : response.events()) {
      if (event.kv().mod_revision() > revision_) break;
      if (event.type() == mvccpb::Event::DELETE && !event.has_prev_kv()) {
        written.emplace(unknown);
      } else if (event.type() == mvccpb::Event::PUT || alive.contains(event.prev_kv().lease())) {
        written.emplace(true);
        break;
      }
    }
    if (!written && !response.events().empty() &&
        response.events().rbegin()->kv().mod_revision() >= revision_) {
      written.emplace(false);
    }
    return written ? absl::CancelledError() : absl::OkStatus();
  });
  if (written) return *written;
  return WithContext(ended.ok() ? absl::UnavailableError("it has ended the watch") : ended);
}

absl::Status LiveEtcd::Snapshot(bucket::Sink sink) const {
  etcdserverpb::SnapshotResponse response;
  absl::Status handled;
  const absl::Status streamed =
      client_.Stream("/etcdserverpb.Maintenance/Snapshot", etcdserverpb::SnapshotRequest(),
                     response, [&] { return handled = sink(response.blob()); });
  return handled.ok() ? WithContext(streamed) : handled;
}

absl::Status LiveEtcd::WithContext(const absl::Status& status) const {
  if (status.ok()) return status;
  return {status.code(),
          fmt::format("cannot read etcd at {}: {}; check the endpoint, the certificates, and that "
                      "the user has the role root",
                      endpoint_, Message(status))};
}

}  // namespace quorate::restore
