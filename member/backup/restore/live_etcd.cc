#include "member/backup/restore/live_etcd.h"

#include "member/common/api/kv.pb.h"
#include "member/common/api/maintenance.pb.h"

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
