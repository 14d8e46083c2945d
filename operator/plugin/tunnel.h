#pragma once

#include <memory>
#include <string>

#include "member/common/client/connection.h"
#include "operator/plugin/session.h"

namespace quorate::plugin {

// A port on loopback that leads to a pod's, through `kubectl port-forward`. It needs neither a
// Service nor a ready pod.
class Tunnel {
 public:
  // Returns at once, so that several can open together.
  static absl::StatusOr<Tunnel> Open(const Session& session, const std::string& pod, int port);

  // Waits until it is open. The endpoint has no name. After DeadlineExceeded it may open yet.
  absl::StatusOr<client::Endpoint> Entrance(Instant deadline, const std::stop_token& stop);

 private:
  explicit Tunnel(std::unique_ptr<kube::Process> process) : process_(std::move(process)) {}

  std::unique_ptr<kube::Process> process_;
};

}  // namespace quorate::plugin
