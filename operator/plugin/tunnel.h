#pragma once

#include <memory>
#include <string>

#include "member/common/client/connection.h"
#include "operator/plugin/session.h"

namespace quorate::plugin {

// A loopback port that `kubectl port-forward` connects to a pod's port. It needs neither a Service
// nor a ready pod.
class Tunnel {
 public:
  // Does not block, so that several tunnels can open in parallel.
  static absl::StatusOr<Tunnel> Open(const Session& session, const std::string& pod, int port);

  // Waits until the tunnel is open, and returns its local end, with no TLS server name. After
  // DeadlineExceeded, the tunnel may still open.
  absl::StatusOr<client::Endpoint> LocalEndpoint(Instant deadline, const std::stop_token& stop);

 private:
  explicit Tunnel(std::unique_ptr<kube::Process> process) : process_(std::move(process)) {}

  std::unique_ptr<kube::Process> process_;
};

}  // namespace quorate::plugin
