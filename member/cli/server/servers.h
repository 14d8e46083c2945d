#pragma once

#include <optional>
#include <vector>

#include "member/cli/server/audit_log.h"
#include "member/cli/server/ports.h"
#include "member/cli/server/span_exporter.h"
#include "member/common/net/http_server.h"
#include "member/common/rpc/front_end.h"
#include "member/common/rpc/router.h"
#include "member/diagnosis/call_recorder.h"
#include "member/follow/standby.h"
#include "member/host/host.h"
#include "member/peer/transport.h"
#include "member/service/backup_service.h"
#include "member/service/probes.h"
#include "member/service/tenant_gate.h"
#include "member/service/watch_service.h"

namespace quorate::cli {

// A member's three HTTP servers, with the services behind them.
class Servers {
 public:
  Servers(net::EventLoop& loop, host::Host& host, peer::Transport& transport, const Config& config,
          follow::Connectors source, AuditLog::Outputs audit_outputs);

  // Begins to listen. If there are `http_ports`, `ports` serve only gRPC.
  absl::Status ServeClients(std::vector<Port> ports, std::vector<Port> http_ports);

  void EndStreams() { front_end_.EndStreams(); }
  void EndUnavailableStreams() { front_end_.EndUnavailableStreams(); }

  service::BackupService& backup_service() { return backup_service_; }
  follow::Standby& standby() { return standby_; }
  net::HttpServer& client() { return client_; }
  net::HttpServer& admin() { return admin_; }
  net::HttpServer& metrics() { return metrics_; }

 private:
  rpc::Backend Observed(rpc::Backend backend);
  absl::Status Listen(std::vector<Port> ports, const rpc::HttpPolicy& policy);

  const Config& config_;
  rpc::Router router_;
  service::Probes probes_;
  service::Watches watches_;
  service::BackupService backup_service_;
  follow::Standby standby_;
  const std::shared_ptr<diagnosis::CallRecorder> recorder_;
  std::optional<SpanExporter> span_exporter_;
  service::TenantGate gate_;
  std::optional<AuditLog> audit_log_;
  rpc::FrontEnd front_end_;
  net::HttpServer client_;
  net::HttpServer admin_;
  net::HttpServer metrics_;
};

}  // namespace quorate::cli
