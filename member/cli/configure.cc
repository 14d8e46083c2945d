#include "member/cli/configure.h"

#include <google/protobuf/stubs/common.h>

#include <algorithm>

namespace quorate::cli {
namespace {

constexpr int kHeartbeatsPerElection = 5;

bool AnyTls(const std::vector<net::Url>& urls) { return std::ranges::any_of(urls, &net::Url::tls); }

void DeriveDefaults(Config& config) {
  replica::Options& replica = config.replica;
  if (replica.data_dir.empty()) replica.data_dir = replica.name + ".etcd";
  replica.client_urls = Texts(config.advertise_client_urls);
  if (config.initial_cluster.empty()) {
    for (const net::Url& url : config.advertise_peer_urls) {
      config.initial_cluster.push_back({replica.name, url});
    }
  }
  using enum net::ClientCertificates;
  if (!config.client_tls.ca_file.empty()) {
    config.client_tls.client_certificates = config.client_cert_optional ? kOptional : kRequired;
  }
  config.peer_tls.client_certificates = kRequired;
}

// The first thing that is wrong with the TLS flags, or null.
const char* TlsFault(const Config& config) {
  const net::TlsOptions& client = config.client_tls;
  const bool client_https = AnyTls(config.listen_client_urls) || AnyTls(config.listen_metrics_urls);
  if (client.cert_file.empty() != client.key_file.empty()) {
    return "--cert-file and --key-file must be given together";
  }
  if (client_https && client.cert_file.empty()) {
    return "an https client or metrics URL needs --cert-file and --key-file";
  }
  if ((config.client_cert_auth || config.client_cert_optional) && client.ca_file.empty()) {
    return "--client-cert-auth and --client-cert-optional need --trusted-ca-file";
  }
  if (config.client_cert_auth && config.client_cert_optional) {
    return "--client-cert-auth and --client-cert-optional contradict each other; drop one";
  }
  if (!client.ca_file.empty() && client.cert_file.empty()) {
    return "--trusted-ca-file needs --cert-file, --key-file and an https client URL";
  }

  if (!std::ranges::all_of(config.listen_admin_urls, &net::Url::tls)) {
    return "--listen-admin-urls must be https, because whoever connects there is root";
  }
  const net::TlsOptions& peer = config.peer_tls;
  const auto files = {peer.cert_file, peer.key_file, peer.ca_file};
  const bool peer_https = AnyTls(config.listen_peer_urls) || AnyTls(config.listen_admin_urls) ||
                          config.peer_client_cert_auth ||
                          !std::ranges::all_of(files, &std::string::empty);
  if (peer_https && std::ranges::any_of(files, &std::string::empty)) {
    return "TLS for peers or the admin URLs needs all of --peer-cert-file, --peer-key-file and "
           "--peer-trusted-ca-file";
  }
  return nullptr;
}

// The same for the other flags.
const char* Fault(const Config& config, const Settings& settings) {
  const replica::Options& replica = config.replica;
  if (replica.name.empty() || !google::protobuf::internal::IsStructurallyValidUTF8(replica.name)) {
    return "--name must be UTF-8 text, and not empty";
  }
  if (settings.contains("listen-client-urls") && !settings.contains("advertise-client-urls")) {
    return "--listen-client-urls needs --advertise-client-urls, the URLs that clients should use";
  }
  if (replica.election_timeout < kHeartbeatsPerElection * replica.heartbeat_interval) {
    return "--election-timeout must be at least 5 times --heartbeat-interval";
  }
  if (config.await_bootstrap && config.listen_admin_urls.empty()) {
    return "--await-bootstrap needs --listen-admin-urls, where Found or Join can arrive";
  }
  return TlsFault(config);
}

}  // namespace

absl::StatusOr<Config> Configure(const Settings& settings) {
  Config config;
  for (const Flag& flag : AllFlags()) {
    const auto given = settings.find(flag.name);
    const std::string_view text = given == settings.end() ? flag.default_text : given->second;
    if (const absl::Status status = flag.set(text, config); !status.ok()) {
      return absl::InvalidArgumentError(fmt::format("--{}: {}", flag.name, Message(status)));
    }
  }
  if (config.show_help || config.show_version) return config;
  if (const char* fault = Fault(config, settings)) return absl::InvalidArgumentError(fault);
  DeriveDefaults(config);
  return config;
}

}  // namespace quorate::cli
