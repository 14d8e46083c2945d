#pragma once

#include <vector>

#include "member/cli/ports.h"
#include "member/net/http_server.h"
#include "member/peer/transport.h"
#include "member/replica/host.h"
#include "member/service/front_end.h"
#include "member/service/probes.h"
#include "member/service/router.h"

namespace quorate::cli {

// A member's three HTTP servers, with the services behind them.
class Servers {
 public:
  Servers(net::EventLoop& loop, replica::Host& host, peer::Transport& transport,
          const replica::Options& options);

  net::HttpServer& client() { return client_; }
  net::HttpServer& admin() { return admin_; }
  net::HttpServer& metrics() { return metrics_; }

 private:
  service::Router router_;
  service::Probes probes_;
  service::FrontEnd front_end_;
  net::HttpServer client_;
  net::HttpServer admin_;
  net::HttpServer metrics_;
};

}  // namespace quorate::cli
