// The client side of copying a survivor: a fenced member of a cluster that has lost its quorum.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "member/backup/archive/restored_data.h"
#include "member/common/api/admin.pb.h"
#include "member/common/client/connection.h"

namespace quorate::restore {

// The two calls of the Admin service that a restore makes to a survivor. Both block.
class SurvivorClient {
 public:
  using OnExport = absl::FunctionRef<absl::Status(const admin::v1::ExportResponse&)>;

  virtual ~SurvivorClient() = default;

  virtual absl::Status Inspect(admin::v1::InspectResponse& response) = 0;
  // An error from `on_response` ends the call, and is returned.
  virtual absl::Status Export(const admin::v1::ExportRequest& request, OnExport on_response) = 0;
};

using SurvivorDialer = std::function<absl::StatusOr<std::unique_ptr<SurvivorClient>>(
    const admin::v1::SurvivorSource&, const std::stop_token&)>;

// Calls survivors over gRPC with TLS. The credentials are read again for each connection.
SurvivorDialer GrpcSurvivorDialer(
    std::function<absl::StatusOr<client::Credentials>()> peer_credentials);

// A survivor that is checked and ready to be copied. Every call blocks, and errors name the
// survivor.
class Survivor {
 public:
  // Fails unless the member is fenced, and runs on the disk that `source` names.
  static absl::StatusOr<Survivor> Open(const admin::v1::SurvivorSource& source,
                                       std::unique_ptr<SurvivorClient> client);

  const admin::v1::InspectResponse& view() const { return view_; }

  absl::StatusOr<archive::RestoredData> CopyTo(engine::Engine& engine,
                                               const archive::Progress& progress) const;

 private:
  Survivor(std::string name, std::unique_ptr<SurvivorClient> client)
      : name_(std::move(name)), client_(std::move(client)) {}
  absl::Status WithContext(const absl::Status& status) const;

  std::string name_;
  std::unique_ptr<SurvivorClient> client_;
  admin::v1::InspectResponse view_;
};

}  // namespace quorate::restore
