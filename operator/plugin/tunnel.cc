#include "operator/plugin/tunnel.h"

#include <cstdio>

#include "member/common/base/quote.h"

namespace quorate::plugin {

absl::StatusOr<Tunnel> Tunnel::Open(const Session& session, const std::string& pod, int port) {
  std::vector<std::string> command =
      session.kubectl.Command({"port-forward", "pod/" + pod, fmt::format(":{}", port),
                               "--namespace=" + session.cluster.ns, "--address=127.0.0.1"});
  QUORATE_ASSIGN_OR_RETURN(
      auto process, kube::Process::Start(std::move(command), kube::Process::Mode::kBackground));
  return Tunnel(std::move(process));
}

absl::StatusOr<client::Endpoint> Tunnel::LocalEndpoint(Instant deadline,
                                                       const std::stop_token& stop) {
  const absl::StatusOr<std::string> line = process_->FirstLine(deadline, stop);
  if (absl::IsDeadlineExceeded(line.status())) {
    return absl::DeadlineExceededError("port-forward did not open in time; its node may be down");
  }
  QUORATE_RETURN_IF_ERROR(line.status());
  char address[16] = {};
  int port = 0;
  if (std::sscanf(line->c_str(), "Forwarding from %15[0-9.]:%d", address, &port) != 2) {
    return absl::InternalError("kubectl port-forward names no address in " + Quoted(*line));
  }
  return client::Endpoint{address, port};
}

}  // namespace quorate::plugin
