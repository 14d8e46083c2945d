#include "member/backup/restore/live_etcd.h"

#include <absl/strings/strip.h>

#include "member/common/api/auth.pb.h"
#include "member/common/api/kv.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/base/errors.h"
#include "member/common/base/quote.h"

namespace quorate::restore {
namespace {

// As in etcdctl, an endpoint without a scheme uses TLS if any certificate is given.
absl::StatusOr<BlockingClient::Options> OptionsFor(const std::string& endpoint,
                                                   const admin::v1::EtcdSource& source) {
  absl::string_view address = absl::StripSuffix(endpoint, "/");
  bool tls = absl::ConsumePrefix(&address, "https://");
  if (!tls && !absl::ConsumePrefix(&address, "http://")) {
    tls = !source.authority().empty() || !source.certificate().empty();
  }
  if (address.find('@') != address.npos) {
    return absl::InvalidArgumentError("an endpoint of etcd may not hold a user or a password");
  }
  const size_t colon = address.rfind(':');
  if (colon == address.npos || address.back() == ']' ||
      address.find_first_of("/?# ") != address.npos) {
    return absl::InvalidArgumentError(
        fmt::format("the endpoint {} is not of the form https://HOST:PORT or http://HOST:PORT",
                    Quoted(endpoint)));
  }
  if (source.certificate().empty() != source.key().empty()) {
    return absl::InvalidArgumentError("a client certificate for etcd needs both it and its key");
  }
  return BlockingClient::Options{
      std::string(address), tls, {source.authority(), source.certificate(), source.key()}};
}

}  // namespace

absl::StatusOr<LiveEtcd> LiveEtcd::Connect(const admin::v1::EtcdSource& source,
                                           const std::stop_token& stop) {
  absl::Status failure = absl::InvalidArgumentError("no endpoint of etcd is given");
  for (const std::string& endpoint : source.endpoints()) {
    QUORATE_ASSIGN_OR_RETURN(BlockingClient::Options options, OptionsFor(endpoint, source));
    options.stop = stop;
    LiveEtcd etcd(endpoint, BlockingClient(std::move(options)));
    failure = etcd.WithContext(etcd.LogInAndReadRevision(source));
    if (failure.ok()) return etcd;
  }
  return failure;
}

absl::Status LiveEtcd::LogInAndReadRevision(const admin::v1::EtcdSource& source) {
  if (!source.password().empty()) {
    etcdserverpb::AuthenticateRequest login;
    login.set_name(source.username().empty() ? "root" : source.username());
    login.set_password(source.password());
    etcdserverpb::AuthenticateResponse logged_in;
    const absl::Status status = client_.Call("/etcdserverpb.Auth/Authenticate", login, logged_in);
    if (status != errors::AuthNotEnabled()) QUORATE_RETURN_IF_ERROR(status);
    client_.SetToken(logged_in.token());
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
