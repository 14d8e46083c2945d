#include "member/backup/restore/survivor.h"

#include "member/backup/restore/blocking_client.h"
#include "member/backup/restore/survivor_export.h"
#include "member/common/net/address.h"

namespace quorate::restore {
namespace {

class GrpcSurvivorClient final : public SurvivorClient {
 public:
  explicit GrpcSurvivorClient(BlockingClient::Options options) : client_(std::move(options)) {}

  absl::Status Inspect(admin::v1::InspectResponse& response) override {
    return client_.Call("/quorate.admin.v1.Admin/Inspect", admin::v1::InspectRequest(), response);
  }

  absl::Status Export(const admin::v1::ExportRequest& request, OnExport on_response) override {
    admin::v1::ExportResponse response;
    return client_.Stream("/quorate.admin.v1.Admin/Export", request, response,
                          [&] { return on_response(response); });
  }

 private:
  const BlockingClient client_;
};

}  // namespace

SurvivorDialer GrpcSurvivorDialer(
    std::function<absl::StatusOr<client::Credentials>()> peer_credentials) {
  return [peer_credentials = std::move(peer_credentials)](
             const admin::v1::SurvivorSource& source,
             const std::stop_token& stop) -> absl::StatusOr<std::unique_ptr<SurvivorClient>> {
    QUORATE_ASSIGN_OR_RETURN(const client::Credentials credentials, peer_credentials());
    return std::make_unique<GrpcSurvivorClient>(
        BlockingClient::Options{.address = net::HostAndPort(source.address(), source.port()),
                                .tls = true,
                                .credentials = credentials,
                                .name = source.name(),
                                .stop = stop});
  };
}

absl::StatusOr<Survivor> Survivor::Open(const admin::v1::SurvivorSource& source,
                                        std::unique_ptr<SurvivorClient> client) {
  Survivor survivor(source.name(), std::move(client));
  absl::Status status = survivor.client_->Inspect(survivor.view_);
  if (status.ok() && survivor.view_.incarnation() != source.incarnation()) {
    status = absl::FailedPreconditionError("it has another disk than the one that was meant");
  } else if (status.ok() && survivor.view_.state() != admin::v1::InspectResponse::FENCED) {
    status = absl::FailedPreconditionError("it is not fenced, or has no data");
  }
  if (!status.ok()) return survivor.WithContext(status);
  return survivor;
}

absl::StatusOr<archive::RestoredData> Survivor::CopyTo(engine::Engine& engine,
                                                       const archive::Progress& progress) const {
  admin::v1::ExportRequest request;
  request.set_incarnation(view_.incarnation());
  ExportImporter importer(engine);
  uint64_t bytes = 0;
  const absl::Status streamed =
      client_->Export(request, [&](const admin::v1::ExportResponse& response) {
        QUORATE_RETURN_IF_ERROR(importer.Add(response));
        return progress(bytes += response.records().size(), view_.used_bytes());
      });
  if (!streamed.ok()) return WithContext(streamed);
  QUORATE_ASSIGN_OR_RETURN(archive::RestoredData copy, importer.Finish());
  if (copy.point.index() != view_.last_index()) {
    return WithContext(absl::UnavailableError("its log changed while it was copied"));
  }
  return copy;
}

absl::Status Survivor::WithContext(const absl::Status& status) const {
  return {status.code(), fmt::format("cannot copy the survivor {}: {}", name_, Message(status))};
}

}  // namespace quorate::restore
