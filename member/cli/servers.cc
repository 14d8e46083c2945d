#include "member/cli/servers.h"

#include <sys/resource.h>

#include <algorithm>

#include "member/service/admin_service.h"
#include "member/service/auth_service.h"
#include "member/service/cluster_service.h"
#include "member/service/kv_service.h"
#include "member/service/maintenance_service.h"

namespace quorate::cli {
namespace {

using service::Audience;

// Connections must leave the log and the engine their files, or a crowd of clients would make the
// disk seem to fail.
size_t ReservedFiles(size_t open_files) { return std::min<size_t>(open_files / 2, 4096); }

size_t OpenFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

size_t ClientConnections() { return OpenFileLimit() - ReservedFiles(OpenFileLimit()); }

// For the admin and the metrics server each, out of the reserve.
size_t OtherConnections() { return ReservedFiles(OpenFileLimit()) / 8; }

}  // namespace

Servers::Servers(net::EventLoop& loop, replica::Host& host, peer::Transport& transport,
                 const replica::Options& options)
    : probes_(loop, &host, 2 * options.election_timeout),
      front_end_(loop, router_, host, probes_, options.max_request_bytes),
      client_(loop,
              {.connections = ClientConnections(), .input_bytes = front_end_.max_body_bytes()},
              [this](const auto& exchange) { front_end_.Serve(Audience::kClients, exchange); }),
      admin_(
          loop, {.connections = OtherConnections(), .input_bytes = front_end_.max_body_bytes()},
          [this](const auto& exchange) { front_end_.Serve(Audience::kAdministrators, exchange); }),
      metrics_(loop, {.connections = OtherConnections()},
               [this](const auto& exchange) { probes_.Serve(exchange); }) {
  service::AddKvService(router_, host);
  service::AddAuthService(router_, host);
  service::AddClusterService(router_, host);
  service::AddMaintenanceService(router_, host);
  service::AddAdminService(router_, host,
                           [&transport](const auto& hints) { return transport.Hint(hints); });
}

}  // namespace quorate::cli
