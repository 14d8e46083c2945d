#include "member/backup/restore/survivor.h"

#include "member/backup/restore/export_stream.h"
#include "member/common/net/address.h"

namespace quorate::restore {

absl::StatusOr<Survivor> Survivor::Connect(const admin::v1::SurvivorSource& source,
                                           const client::Credentials& credentials,
                                           const std::stop_token& stop) {
  Survivor survivor(source.name(),
                    Remote({.address = net::HostAndPort(source.address(), source.port()),
                            .tls = true,
                            .credentials = credentials,
                            .name = source.name(),
                            .stop = stop}));
  absl::Status status = survivor.remote_.Call("/quorate.admin.v1.Admin/Inspect",
                                              admin::v1::InspectRequest(), survivor.view_);
  if (status.ok() && survivor.view_.incarnation() != source.incarnation()) {
    status = absl::FailedPreconditionError("it has another disk than the one that was meant");
  } else if (status.ok() && survivor.view_.state() != admin::v1::InspectResponse::FENCED) {
    status = absl::FailedPreconditionError("it is not fenced, or has no data");
  }
  if (!status.ok()) return survivor.Named(status);
  return survivor;
}

absl::StatusOr<archive::RestoredData> Survivor::CopyTo(engine::Engine& engine,
                                                       const archive::Progress& progress) const {
  admin::v1::ExportRequest request;
  request.set_incarnation(view_.incarnation());
  admin::v1::ExportResponse response;
  ExportImporter rebuilder(engine);
  uint64_t bytes = 0;
  const absl::Status streamed =
      remote_.Stream("/quorate.admin.v1.Admin/Export", request, response, [&] {
        QUORATE_RETURN_IF_ERROR(rebuilder.Add(response));
        return progress(bytes += response.records().size(), view_.used_bytes());
      });
  if (!streamed.ok()) return Named(streamed);
  QUORATE_ASSIGN_OR_RETURN(archive::RestoredData copy, rebuilder.Finish());
  if (copy.point.index() != view_.last_index()) {
    return Named(absl::UnavailableError("its log changed while it was copied"));
  }
  return copy;
}

absl::Status Survivor::Named(const absl::Status& status) const {
  return {status.code(), fmt::format("cannot copy the survivor {}: {}", name_, Message(status))};
}

}  // namespace quorate::restore
