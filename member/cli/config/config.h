#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/audit/options.h"
#include "member/backup/archive/writing/settings.h"
#include "member/cli/config/log_rotation.h"
#include "member/common/base/log.h"
#include "member/common/base/log_output.h"
#include "member/common/flags/memory.h"
#include "member/common/flags/settings.h"
#include "member/common/net/tls.h"
#include "member/common/net/url.h"
#include "member/common/rpc/http_policy.h"
#include "member/diagnosis/thresholds.h"
#include "member/diagnosis/tracing_options.h"
#include "member/engine/rocks_engine.h"
#include "member/follow/settings.h"
#include "member/replica/options.h"
#include "member/service/jwt/signer.h"

namespace quorate::cli {

// The --discovery* flags. They matter only to a blank data directory.
struct DiscoveryOptions {
  bool enabled() const { return !srv_domain.empty() || !endpoints.empty() || !v2_url.empty(); }

  std::string srv_domain;
  std::string srv_name;
  std::string v2_url;

  // The discovery service, which is an etcd or a Quorate.
  std::vector<std::string> endpoints;
  std::string token;
  bool insecure_transport = true;
  bool skip_verify = false;
  std::string cert_file;
  std::string key_file;
  std::string ca_file;
  std::string user;
  std::string password;
};

// The configuration of a member, from its flags.
struct Config {
  bool show_help = false;
  bool show_version = false;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kConsole;
  std::vector<std::string> log_outputs;
  std::optional<LogRotation> log_rotation;
  std::vector<flags::Warning> warnings;

  // The caller must create the token signer from `jwt`, because that reads files.
  replica::Options replica;
  std::optional<service::JwtOptions> jwt;
  bool compact_by_revision = false;
  std::optional<archive::Settings> backup;
  follow::Settings follow;

  rpc::HttpPolicy http_policy;
  uint32_t max_streams = 0;
  size_t max_buffer_bytes = 0;

  flags::Memory memory;
  // FitToMemory lowers these.
  size_t max_connections = SIZE_MAX;
  size_t record_cache_bytes = 48 << 20;
  engine::RocksMemory rocks_memory;

  // The pause between passes of the scrub. Zero turns it off.
  Duration scrub_interval{};
  int64_t scrub_bytes_per_second = 0;
  bool extensive_metrics = false;
  diagnosis::Thresholds slow;
  diagnosis::TracingOptions tracing;
  audit::Options audit;

  std::vector<net::Url> listen_client_urls;
  std::vector<net::Url> listen_client_http_urls;
  std::vector<net::Url> listen_peer_urls;
  std::vector<net::Url> listen_metrics_urls;
  std::vector<net::Url> listen_admin_urls;
  std::vector<net::Url> advertise_client_urls;
  std::vector<net::Url> advertise_peer_urls;

  // How a member with a blank data directory bootstraps or joins a cluster.
  bool await_bootstrap = false;
  bool join_existing = false;
  // Not parsed yet: as in etcd, a member with data starts whatever this says.
  std::string initial_cluster;
  std::string initial_cluster_token;
  DiscoveryOptions discovery;

  net::TlsOptions client_tls;
  net::TlsOptions peer_tls;
  bool client_cert_auth = false;
  bool client_cert_optional = false;
  bool peer_client_cert_auth = false;
  bool auto_tls = false;
  bool peer_auto_tls = false;
};

inline std::vector<std::string> Texts(const std::vector<net::Url>& urls) {
  std::vector<std::string> texts;
  texts.reserve(urls.size());
  for (const net::Url& url : urls) texts.push_back(url.text);
  return texts;
}

}  // namespace quorate::cli
