#include "member/backup/restore/live_etcd.h"

#include <absl/strings/strip.h>

#include "member/common/api/auth.pb.h"
#include "member/common/api/kv.pb.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/base/errors.h"
#include "member/common/base/quote.h"

namespace quorate::restore {
namespace {

// As etcdctl does, it takes an endpoint without a scheme for TLS if any certificate is given.
absl::StatusOr<Remote::Options> OptionsFor(const std::string& endpoint,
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
  return Remote::Options{
      std::string(address), tls, {source.authority(), source.certificate(), source.key()}};
}

}  // namespace

absl::StatusOr<LiveEtcd> LiveEtcd::Connect(const admin::v1::EtcdSource& source,
                                           const std::stop_token& stop) {
  absl::Status failure = absl::InvalidArgumentError("no endpoint of etcd is given");
  for (const std::string& endpoint : source.endpoints()) {
    QUORATE_ASSIGN_OR_RETURN(Remote::Options options, OptionsFor(endpoint, source));
    options.stop = stop;
    LiveEtcd etcd(endpoint, Remote(std::move(options)));
    failure = etcd.Named(etcd.Greet(source));
    if (failure.ok()) return etcd;
  }
  return failure;
}

absl::Status LiveEtcd::Greet(const admin::v1::EtcdSource& source) {
  if (!source.password().empty()) {
    etcdserverpb::AuthenticateRequest login;
    login.set_name(source.username().empty() ? "root" : source.username());
    login.set_password(source.password());
    etcdserverpb::AuthenticateResponse welcome;
    const absl::Status status = remote_.Call("/etcdserverpb.Auth/Authenticate", login, welcome);
    if (status != errors::AuthNotEnabled()) QUORATE_RETURN_IF_ERROR(status);
    remote_.SetToken(welcome.token());
  }
  etcdserverpb::RangeRequest read;
  read.set_key("health");
  read.set_count_only(true);
  etcdserverpb::RangeResponse response;
  QUORATE_RETURN_IF_ERROR(remote_.Call("/etcdserverpb.KV/Range", read, response));
  revision_ = response.header().revision();
  return absl::OkStatus();
}

absl::Status LiveEtcd::Snapshot(bucket::Sink sink) const {
  etcdserverpb::SnapshotResponse response;
  absl::Status taken;
  const absl::Status streamed =
      remote_.Stream("/etcdserverpb.Maintenance/Snapshot", etcdserverpb::SnapshotRequest(),
                     response, [&] { return taken = sink(response.blob()); });
  return taken.ok() ? Named(streamed) : taken;
}

absl::Status LiveEtcd::Named(const absl::Status& status) const {
  if (status.ok()) return status;
  return {status.code(),
          fmt::format("cannot read etcd at {}: {}; check the endpoint, the certificates, and that "
                      "the user has the role root",
                      endpoint_, Message(status))};
}

}  // namespace quorate::restore
