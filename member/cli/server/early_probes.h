#pragma once

#include <thread>
#include <vector>

#include "member/cli/server/ports.h"
#include "member/common/net/event_loop.h"
#include "member/common/net/http_server.h"
#include "member/service/probes.h"

namespace quorate::cli {

// Serves the probes on its own thread, while the main thread opens the data directory. Otherwise a
// liveness probe would kill a member that is only slow to start.
class EarlyProbes {
 public:
  // Nothing else may use the ports or their TLS context until this object is destroyed.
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
