#pragma once

#include <thread>
#include <vector>

#include "member/cli/ports.h"
#include "member/common/net/event_loop.h"
#include "member/common/net/http_server.h"
#include "member/service/probes.h"

namespace quorate::cli {

// Answers the probes from a thread of its own, while the main one is busy opening the data
// directory. Otherwise a liveness probe would kill a member that is merely slow to start.
class EarlyProbes {
 public:
  // Until it is destroyed, nothing else may use the ports or their TLS context.
  explicit EarlyProbes(const std::vector<Port>& ports);
  ~EarlyProbes();

 private:
  void Serve(const std::vector<Port>& ports);

  net::EventLoop loop_;
  service::Probes probes_;
  net::HttpServer server_;
  std::thread thread_;
};

}  // namespace quorate::cli
