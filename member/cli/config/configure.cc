#include "member/cli/config/configure.h"

#include <absl/strings/strip.h>

#include <algorithm>

#include "member/cli/config/backup_checks.h"
#include "member/cli/config/flags.h"
#include "member/cli/config/initial_cluster.h"
#include "member/cli/config/memory_sizes.h"
#include "member/cli/config/urls.h"
#include "member/common/base/utf8.h"
#include "member/common/flags/values.h"
#include "member/engine/rocks_engine.h"

namespace quorate::cli {
namespace {

constexpr int kHeartbeatsPerElection = 5;

bool AnyTls(const std::vector<net::Url>& urls) { return std::ranges::any_of(urls, &net::Url::tls); }

void DeriveDefaults(Config& config) {
  replica::Options& replica = config.replica;
  if (replica.data_dir.empty()) replica.data_dir = replica.name + ".etcd";
  // The log and the reserve share a disk whose size follows from the quota.
  const uint64_t write_buffer = engine::WriteBufferBytes(replica.quota_bytes);
  replica.log_segment_bytes = std::min(replica.log_segment_bytes, write_buffer);
  replica.rewrite_bytes = engine::kBuffersPerRewrite * write_buffer;
}

std::vector<std::string> Hosts(const std::vector<net::Url>& urls) {
  std::vector<std::string> hosts = {"localhost", "127.0.0.1"};
  for (const net::Url& url : urls) hosts.push_back(url.host);
  return hosts;
}

void DeriveTls(Config& config) {
  using enum net::ClientCertificates;
  net::TlsOptions& client = config.client_tls;
  net::TlsOptions& peer = config.peer_tls;
  if (!client.ca_file.empty())
    client.client_certificates = config.client_cert_optional ? kOptional : kRequired;
  if (!peer.ca_file.empty() || config.peer_client_cert_auth || !peer.allowed_common_names.empty() ||
      !peer.allowed_hosts.empty()) {
    peer.client_certificates = kRequired;
  }
  if (config.auto_tls && client.cert_file.empty())
    client.self_signed_hosts = Hosts(config.advertise_client_urls);
  if (config.peer_auto_tls && peer.cert_file.empty())
    peer.self_signed_hosts = Hosts(config.advertise_peer_urls);
  for (net::TlsOptions* tls : {&client, &peer}) {
    // Only suites of TLS 1.3 were listed.
    if (tls->ciphers.empty()) {
      tls->min_version = net::TlsVersion::k13;
      tls->ciphers = net::TlsOptions().ciphers;
    }
  }
}

bool ChecksCertificates(const net::TlsOptions& tls) {
  return !tls.crl_file.empty() || !tls.allowed_common_names.empty() || !tls.allowed_hosts.empty();
}

bool ServesClientsTls(const Config& config) {
  return AnyTls(config.listen_client_urls) || AnyTls(config.listen_client_http_urls) ||
         AnyTls(config.listen_metrics_urls);
}

// The first thing that is wrong with the TLS flags for clients, or null.
const char* ClientTlsError(const Config& config) {
  const net::TlsOptions& client = config.client_tls;
  if (client.cert_file.empty() != client.key_file.empty()) {
    return "--cert-file and --key-file must be given together";
  }
  if (ServesClientsTls(config) && !client.enabled()) {
    return "an https client or metrics URL needs --cert-file and --key-file, or --auto-tls";
  }
  if ((config.client_cert_auth || config.client_cert_optional) && client.ca_file.empty()) {
    return "--client-cert-auth and --client-cert-optional need --trusted-ca-file";
  }
  if (ChecksCertificates(client) && client.ca_file.empty()) {
    return "--client-crl-file and --client-cert-allowed-* need --trusted-ca-file";
  }
  if (config.client_cert_auth && config.client_cert_optional) {
    return "--client-cert-auth and --client-cert-optional contradict each other; drop one";
  }
  return nullptr;
}

// The first thing that is wrong with the TLS flags for peers, or null.
const char* PeerTlsError(const Config& config) {
  if (!std::ranges::all_of(config.listen_admin_urls, &net::Url::tls)) {
    return "--listen-admin-urls must be https, because whoever connects there is root";
  }
  const net::TlsOptions& peer = config.peer_tls;
  if (peer.dial_cert_file.empty() != peer.dial_key_file.empty()) {
    return "--peer-client-cert-file and --peer-client-key-file must be given together";
  }
  if (!peer.allowed_common_names.empty() && !peer.allowed_hosts.empty()) {
    return "--peer-cert-allowed-cn and --peer-cert-allowed-hostname exclude each other; drop one";
  }
  const auto files = {peer.cert_file, peer.key_file, peer.ca_file};
  const bool verifies = AnyTls(config.listen_admin_urls) || config.peer_client_cert_auth ||
                        ChecksCertificates(peer) || !peer.dial_cert_file.empty() ||
                        !std::ranges::all_of(files, &std::string::empty);
  if (verifies && !peer.self_signed_hosts.empty()) {
    return "--peer-auto-tls verifies nobody, so it goes with no other peer TLS flag and no admin "
           "URL; give --peer-cert-file, --peer-key-file and --peer-trusted-ca-file instead";
  }
  if (AnyTls(config.listen_admin_urls) && std::ranges::any_of(files, &std::string::empty)) {
    return "the admin URLs need all of --peer-cert-file, --peer-key-file and "
           "--peer-trusted-ca-file, because whoever connects there is root";
  }
  if ((verifies || (AnyTls(config.listen_peer_urls) && !peer.enabled())) &&
      (peer.cert_file.empty() || peer.key_file.empty())) {
    return "TLS for peers needs --peer-cert-file and --peer-key-file, and for a private CA also "
           "--peer-trusted-ca-file";
  }
  return nullptr;
}

bool UsesPeerTls(const Config& config) {
  const auto is_tls = [](const InitialPeer& peer) { return peer.url.tls; };
  const absl::StatusOr<std::vector<InitialPeer>> listed = ParsePeers(config.initial_cluster);
  return AnyTls(config.listen_peer_urls) || AnyTls(config.advertise_peer_urls) ||
         !config.listen_admin_urls.empty() || (listed.ok() && std::ranges::any_of(*listed, is_tls));
}

// Templates often set TLS flags whether or not the URLs are https. As in etcd, flags that no URL
// uses need not be complete, and the clients' files need not exist.
void DropUnusedTls(Config& config) {
  const net::TlsOptions& client = config.client_tls;
  if (!ServesClientsTls(config) &&
      (client.enabled() || !client.ca_file.empty() || ClientTlsError(config) != nullptr)) {
    config.warnings.push_back({"URL is http, so certificates are neither served nor checked on it",
                               "--listen-client-urls", "the TLS flags for clients have no effect"});
    config.client_tls = {};
    config.client_cert_auth = config.client_cert_optional = false;
  }
  if (!UsesPeerTls(config) && PeerTlsError(config) != nullptr) {
    config.warnings.push_back({"URL is http, so certificates are neither served nor checked on it",
                               "--listen-peer-urls", "the TLS flags for peers have no effect"});
    config.peer_tls = {};
    config.peer_client_cert_auth = false;
  }
}

// The first thing that is wrong with any combination of flags, or null.
const char* FlagsError(const Config& config, const Settings& settings) {
  const replica::Options& replica = config.replica;
  if (replica.name.empty() || !IsUtf8(replica.name)) {
    return "--name must be UTF-8 text, and not empty";
  }
  if (settings.given.contains("listen-client-urls") &&
      !settings.given.contains("advertise-client-urls")) {
    return "--listen-client-urls needs --advertise-client-urls, the URLs that clients should use";
  }
  if (replica.election_timeout < kHeartbeatsPerElection * replica.heartbeat_interval) {
    return "--election-timeout must be at least 5 times --heartbeat-interval";
  }
  if (const auto level = settings.given.find("audit-level"); level != settings.given.end() &&
                                                             !level->second.text.empty() &&
                                                             config.audit.outputs.empty()) {
    return "--audit-level needs --audit-log-outputs, which turns the audit log on";
  }
  if (config.await_bootstrap && config.listen_admin_urls.empty()) {
    return "--await-bootstrap needs --listen-admin-urls, where Found or Join can arrive";
  }
  if (replica.retired && config.listen_admin_urls.empty()) {
    return "--retired needs --listen-admin-urls, where Export can arrive";
  }
  for (const net::TlsOptions* tls : {&config.client_tls, &config.peer_tls}) {
    if (tls->enabled() && tls->min_version > tls->max_version) {
      return "--tls-max-version is below what --tls-min-version or --cipher-suites allow";
    }
  }
  const char* error = ClientTlsError(config);
  return error != nullptr ? error : PeerTlsError(config);
}

// A script that expands an unset variable gives these an empty value, which etcd accepts.
bool EmptyMeansDefault(const Flag& flag) {
  return flag.placeholder == "MODE" || flag.placeholder == "LEVEL" || flag.placeholder == "FORMAT";
}

absl::Status Apply(const Flag& flag, const Setting& setting, Config& config) {
  const absl::Status status = flag.set(setting.text, config);
  return status.ok() ? status : flags::About(setting.source, status);
}

}  // namespace

absl::StatusOr<Config> Configure(const Settings& settings, const flags::Memory& memory,
                                 const std::string& default_host) {
  Config config;
  config.memory = memory;
  config.warnings = settings.warnings;
  for (const Flag& flag : AllFlags()) {
    const auto given = settings.given.find(flag.name);
    const Setting unset{std::string(flag.default_text), std::string(flag.name)};
    const bool is_set =
        given != settings.given.end() && !(given->second.text.empty() && EmptyMeansDefault(flag));
    QUORATE_RETURN_IF_ERROR(Apply(flag, is_set ? given->second : unset, config));
  }
  if (config.show_help || config.show_version) return config;
  for (const Flag& flag : UnsupportedFlags()) {
    const auto given = settings.given.find(flag.name);
    if (given != settings.given.end()) QUORATE_RETURN_IF_ERROR(Apply(flag, given->second, config));
  }
  DeriveDefaults(config);
  QUORATE_RETURN_IF_ERROR(DeriveUrls(default_host, config));
  FitToMemory(settings.given.contains("max-buffer-bytes"), config);
  DeriveTls(config);
  DropUnusedTls(config);
  if (const char* error = FlagsError(config, settings)) return absl::InvalidArgumentError(error);
  QUORATE_RETURN_IF_ERROR(CheckBackup(config, settings));
  QUORATE_RETURN_IF_ERROR(CheckFollow(config, settings));
  QUORATE_RETURN_IF_ERROR(flags::CheckLimit(memory, kMinMemberMemory, "a member"));
  return config;
}

}  // namespace quorate::cli
