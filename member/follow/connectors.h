// How a standby reaches its source, and its scratch space. A simulation provides its own.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "member/backup/archive/archive.h"
#include "member/backup/etcd_snapshot/input.h"
#include "member/common/api/cluster.pb.h"
#include "member/common/base/disk.h"
#include "member/engine/engine.h"
#include "member/proxy/credential.h"

namespace quorate::follow {

// The connections to a live source.
class Link {
 public:
  virtual ~Link() = default;

  virtual proxy::Upstream& upstream() = 0;
  virtual proxy::Credential& credential() = 0;

  // From now on, no call goes to a member of another cluster. Zero allows any.
  virtual void RequireCluster(uint64_t cluster) = 0;

  // Adds the source's members to the endpoints, which may be a Service that a fence empties.
  virtual void Learn(const etcdserverpb::MemberListResponse& members) = 0;

  // Why no endpoint can be used. It may be empty.
  virtual std::string Failures() const = 0;
  // Why the credentials that were named cannot be used.
  virtual absl::Status CheckCredentials() const = 0;
};

// The functions block, and any thread may call them.
struct Connectors {
  // The endpoints or the archive, for messages. Empty if the member has no source.
  std::string source;
  // The source must have auth on, because nothing else keeps strangers from the copy.
  bool require_auth = false;
  // At most one of these two is set.
  std::shared_ptr<Link> link;
  std::function<absl::StatusOr<archive::Archive>(std::stop_token)> open_archive;

  // It does not use the member's reserve, which a download must never take.
  Disk& disk;
  std::string scratch_folder;
  std::function<absl::StatusOr<std::unique_ptr<engine::Engine>>(const std::string&)> create_engine;
  std::function<absl::StatusOr<std::unique_ptr<etcd_snapshot::Input>>(const std::string&)>
      open_file;
};

}  // namespace quorate::follow
