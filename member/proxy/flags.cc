#include "member/proxy/flags.h"

#include <absl/strings/match.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "member/common/flags/go_syntax.h"
#include "member/common/flags/values.h"
#include "member/proxy/credential.h"
#include "member/proxy/hub.h"

namespace quorate::proxy {
namespace {

using Flag = flags::Flag<Command>;
using flags::Choice;
using flags::Ciphers;
using flags::GoDuration;
using flags::GoInteger;
using flags::List;
using flags::MaxTlsVersion;
using flags::Settings;
using flags::Streams;
using flags::Switch;
using flags::TlsVersion;
using flags::WholeNumber;
using flags::Years;

constexpr uint64_t kMinProxyMemory = 64 << 20;
constexpr uint64_t kFixedProxyMemory = 24 << 20;

// None has a setter: ProxyValues reads them by name.
std::span<const Flag> ProxyFlags() {
  // clang-format off
  static const std::vector<Flag> kFlags = {
      {.name = "endpoints", .placeholder = "ENDPOINTS", .default_text = "127.0.0.1:2379",
       .help = "The members, each as HOST:PORT or a URL.", .repeatable = true},
      {"endpoints-auto-sync-interval", "DURATION", "5s",
       "How often to read the member list. With 0, only --endpoints are used."},
      {"dial-keepalive-time", "DURATION", "1s", "Ping a member that has been silent for this long."},
      {"dial-keepalive-timeout", "DURATION", "5s", "Switch to another member if the ping gets no response in this time."},
      {"cacert", "PATH", "", "The CAs that sign the members' certificates."},
      {"cert", "PATH", "", "A client certificate for the members. Its name grants no permissions."},
      {"key", "PATH", "", "The private key of --cert."},
      {"insecure-skip-tls-verify", "", "false", "Accept any certificate from a member."},
      {"user", "NAME", "", "The proxy's own user, for shared watches while auth is on."},
      {"password-file", "PATH", "", "The password of --user. The file is read at each login."},

      {"listen-addr", "HOST:PORT", "127.0.0.1:23790", "Where to serve clients."},
      {"advertise-client-url", "URL", "",
       "The URL in the member list. Defaults to --listen-addr. If empty, the list shows the members."},
      {"metrics-addr", "URL", "", "Where to serve only probes and metrics."},
      {"namespace", "PREFIX", "", "Put this in front of every key."},
      {"resolver-prefix", "PREFIX", "", "Register under this key, and list all proxies that do."},
      {"resolver-ttl", "SECONDS", "0", "The TTL of the registration's lease."},
      {"experimental-serializable-ordering", "", "false",
       "Make serializable reads linearizable, so that no read returns older data than an earlier read."},
      {"max-send-bytes", "BYTES", "1572864", "The largest request."},
      {"max-recv-bytes", "BYTES", "2147483647", "The largest response from a member. A memory limit lowers the default."},
      {"max-buffer-bytes", "BYTES", "536870912",
       "The most memory for clients' requests and responses. A memory limit lowers the default."},
      {"max-concurrent-streams", "COUNT", "8192", "The most calls at once on a client's connection."},

      {"cert-file", "PATH", "", "The server certificate for clients."},
      {"key-file", "PATH", "", "The private key of --cert-file."},
      {"trusted-ca-file", "PATH", "", "Require client certificates signed by these CAs (mTLS)."},
      {"client-cert-optional", "", "false",
       "With --trusted-ca-file: verify a client's certificate, but do not require one."},
      {"client-crl-file", "PATH", "", "Reject the client certificates in this revocation list (CRL)."},
      {"auto-tls", "", "false", "Without --cert-file, serve a self-signed certificate."},
      {"self-signed-cert-validity", "YEARS", "1", "How long a self-signed certificate is valid."},
      {.name = "listen-cipher-suites", .placeholder = "NAMES",
       .help = "The suites of TLS 1.2 for clients.", .repeatable = true},
      {"tls-min-version", "VERSION", "TLS1.2", "TLS1.2 or TLS1.3, for clients."},
      {"tls-max-version", "VERSION", "TLS1.3", "TLS1.2 or TLS1.3, for clients."},

      {"debug", "", "false", "As in etcd, but there is nothing more to log."},
      {"log-format", "FORMAT", "console", "console or json."},
      {"help", "", "false", "Print this help and exit."},
  };
  // clang-format on
  return kFlags;
}

// etcd's other flags. Each `help` says why the flag is ignored or rejected.
std::span<const Flag> IgnoredProxyFlags() {
  constexpr std::string_view kTcp = "TCP keep-alives find dead clients, and any ping is answered";
  constexpr std::string_view kNoSrv = "there is no discovery";
  static const std::vector<Flag> kFlags = {
      {"data-dir", "VALUE", "", "the proxy writes no files"},
      {"enable-pprof", "", "", "pprof is Go's; use perf"},
      {"experimental-enable-grpc-logging", "", "", "calls are counted in /metrics, not logged"},
      {"grpc-keepalive-interval", "VALUE", "", kTcp},
      {"grpc-keepalive-min-time", "VALUE", "", kTcp},
      {"grpc-keepalive-timeout", "VALUE", "", kTcp},
      {"permit-without-stream", "", "", "a stream to the member is always open"},
      {"discovery-srv-name", "VALUE", "", kNoSrv},
      {"insecure-discovery", "", "", kNoSrv}};
  return kFlags;
}

std::span<const Flag> RefusedProxyFlags() {
  static const std::vector<Flag> kFlags = {
      {"discovery-srv", "VALUE", "", "there is no discovery; list the members in --endpoints"},
      {"experimental-leasing-prefix", "VALUE", "",
       "the proxy would answer one user's reads from what another has read; drop it"}};
  return kFlags;
}

const Flag* FindProxyFlag(std::string_view name) {
  return flags::FindIn({ProxyFlags(), IgnoredProxyFlags(), RefusedProxyFlags()}, name);
}

// The flags' values. An invalid value is returned as empty, and `status` has the first error.
class ProxyValues {
 public:
  explicit ProxyValues(Settings settings) : settings_(std::move(settings)) {}

  const absl::Status& status() const { return status_; }
  void Require(bool condition, const std::string& error) {
    if (!condition) status_.Update(absl::InvalidArgumentError(error));
  }

  bool Has(std::string_view name) const { return settings_.given.contains(name); }
  std::string Of(std::string_view name) const {
    const auto given = settings_.given.find(name);
    if (given != settings_.given.end()) return given->second.text;
    return std::string(FindProxyFlag(name)->default_text);
  }

  template <typename Parse, typename... Limits>
  auto Of(std::string_view name, Parse parse, Limits... limits) {
    auto value = parse(Of(name), limits...);
    Require(value.ok(), fmt::format("--{}: {}", name, Message(value.status())));
    return std::move(value).value_or(typename decltype(value)::value_type{});
  }

 private:
  const Settings settings_;
  absl::Status status_;
};

// As in Go, no host means every address.
absl::StatusOr<net::Url> UrlOrAddress(const std::string& text, bool tls) {
  return net::Url::ParseEndpoint(text.starts_with(':') ? "0.0.0.0" + text : text, tls);
}

absl::StatusOr<std::vector<net::Url>> Endpoints(const std::string& text, bool tls) {
  std::vector<net::Url> urls;
  for (std::string item : List(text)) {
    // etcd's client takes that, although its server does not.
    if (item.starts_with("http") && item.ends_with('/')) item.pop_back();
    QUORATE_ASSIGN_OR_RETURN(urls.emplace_back(), UrlOrAddress(item, tls));
    if (urls.back().tls != urls.front().tls) {
      return absl::InvalidArgumentError("some are http and some https; give all the same scheme");
    }
  }
  if (urls.empty()) return absl::InvalidArgumentError("give at least one");
  return urls;
}

// Zero or less gives zero.
absl::StatusOr<Duration> PeriodOrZero(std::string_view text) {
  QUORATE_ASSIGN_OR_RETURN(const Duration period, GoDuration(text));
  return period <= Duration{} ? Duration{}
                              : std::max<Duration>(period, std::chrono::milliseconds(1));
}

// As in etcd, zero or less means the default.
int64_t SizeOf(ProxyValues& values, std::string_view name, int64_t least, int64_t most) {
  const int64_t given = values.Of(name, GoInteger);
  return given > 0 ? std::clamp(given, least, most) : *GoInteger(FindProxyFlag(name)->default_text);
}

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

void ReadUpstream(ProxyValues& values, Options& options) {
  net::TlsOptions& tls = options.dial_tls;
  tls.http2_client = true;
  tls.ca_file = values.Of("cacert");
  tls.cert_file = values.Of("cert");
  tls.key_file = values.Of("key");
  tls.skip_verify = values.Of("insecure-skip-tls-verify", Switch);
  values.Require(tls.cert_file.empty() == tls.key_file.empty(),
                 "--cert and --key must be given together");
  options.endpoints =
      values.Of("endpoints", Endpoints, tls.enabled() || !tls.ca_file.empty() || tls.skip_verify);
  // In etcd zero means never. Here it means the default, because a silent member would make
  // watchers hang.
  const auto period = [&](std::string_view name) {
    const Duration given = values.Of(name, PeriodOrZero);
    return given > Duration{} ? given : *GoDuration(FindProxyFlag(name)->default_text);
  };
  options.connection = {.max_message_bytes = static_cast<size_t>(SizeOf(
                            values, "max-recv-bytes", 1024, std::numeric_limits<int32_t>::max())),
                        .ping_after = period("dial-keepalive-time"),
                        .ping_timeout = period("dial-keepalive-timeout")};

  const std::string file = values.Of("password-file");
  options.user = values.Of("user");
  options.password = [file] { return ReadLoginFile(file, "password"); };
  values.Require(options.user.empty() == file.empty(),
                 "--user and --password-file must be given together; the user is only a name");
}

void ReadListenTls(ProxyValues& values, net::TlsOptions& tls) {
  using enum net::ClientCertificates;
  tls.cert_file = values.Of("cert-file");
  tls.key_file = values.Of("key-file");
  tls.ca_file = values.Of("trusted-ca-file");
  tls.crl_file = values.Of("client-crl-file");
  const bool optional = values.Of("client-cert-optional", Switch);
  if (!tls.ca_file.empty()) tls.client_certificates = optional ? kOptional : kRequired;
  if (values.Of("auto-tls", Switch) && tls.cert_file.empty()) {
    tls.self_signed_hosts = {"localhost", "127.0.0.1",
                             values.Of("listen-addr", UrlOrAddress, true).host};
  }
  tls.self_signed_years = values.Of("self-signed-cert-validity", Years);
  tls.min_version = values.Of("tls-min-version", TlsVersion);
  tls.max_version = values.Of("tls-max-version", MaxTlsVersion);
  // As in etcd, the other flags do not matter without TLS.
  if (!tls.enabled() && tls.key_file.empty() && tls.ca_file.empty() && !optional) return;
  if (const std::string ciphers = values.Of("listen-cipher-suites", Ciphers); ciphers.empty()) {
    // Only suites of TLS 1.3 were listed.
    tls.min_version = net::TlsVersion::k13;
  } else {
    tls.ciphers = ciphers;
  }
  values.Require(tls.cert_file.empty() == tls.key_file.empty(),
                 "--cert-file and --key-file must be given together");
  values.Require(tls.ca_file.empty() || tls.enabled(),
                 "--trusted-ca-file needs --cert-file and --key-file");
  values.Require(!tls.ca_file.empty() || (!optional && tls.crl_file.empty()),
                 "--client-cert-optional and --client-crl-file need --trusted-ca-file");
  values.Require(
      tls.min_version <= tls.max_version,
      "--tls-max-version is below what --tls-min-version or --listen-cipher-suites allow");
}

void ReadListeners(ProxyValues& values, Options& options) {
  const bool tls = options.listen_tls.enabled();
  options.listen = values.Of("listen-addr", UrlOrAddress, tls);
  values.Require(
      options.listen.tls == tls,
      "--listen-addr is HOST:PORT; --cert-file or --auto-tls decides whether it is https");
  if (!values.Of("metrics-addr").empty()) {
    options.metrics = values.Of("metrics-addr", UrlOrAddress, false);
    values.Require(tls || !options.metrics->tls,
                   "an https --metrics-addr needs --cert-file and --key-file, or --auto-tls");
  }
  options.max_streams = values.Of("max-concurrent-streams", Streams);
  options.max_request_bytes = SizeOf(values, "max-send-bytes", 1, 1 << 30);
  options.max_buffer_bytes = values.Of("max-buffer-bytes", WholeNumber, 16 << 20, int64_t{1} << 40);
}

// docs/limits.md has these as a table. A flag that is given stays as it is.
void FitToMemory(ProxyValues& values, const flags::Memory& memory, Options& options) {
  const auto spare_of = [](uint64_t bytes) {
    return std::max(bytes, kMinProxyMemory) - kFixedProxyMemory;
  };
  const uint64_t spare = spare_of(memory.target);
  if (!values.Has("max-buffer-bytes")) {
    options.max_buffer_bytes = std::min(options.max_buffer_bytes, spare / 4);
  }
  options.max_event_bytes = std::min(Hub::Options().total_bytes, spare / 8);

  const uint64_t below_limit = spare_of(memory.limit);
  if (!values.Has("max-recv-bytes") || values.Of("max-recv-bytes", GoInteger) <= 0) {
    options.connection.max_message_bytes =
        std::min(options.connection.max_message_bytes, below_limit / 6);
  }
  // The proxy has no caches, so it allows twice as many of these as a member.
  options.max_counts = flags::CountsWithin(2 * below_limit);
}

void ReadDiscovery(ProxyValues& values, Discovery::Options& discovery) {
  discovery.sync_interval = values.Of("endpoints-auto-sync-interval", PeriodOrZero);
  discovery.url =
      values.Of(values.Has("advertise-client-url") ? "advertise-client-url" : "listen-addr");
  discovery.host_name = HostName();
  discovery.prefix = values.Of("resolver-prefix");
  discovery.ttl_seconds = std::clamp<int64_t>(values.Of("resolver-ttl", GoInteger), 0,
                                              std::numeric_limits<int32_t>::max());
  values.Require(discovery.prefix.empty() == (discovery.ttl_seconds == 0),
                 "--resolver-prefix and --resolver-ttl must be given together");
  values.Require(discovery.prefix.empty() || !discovery.url.empty(),
                 "--resolver-prefix needs an --advertise-client-url to register");
}

}  // namespace

absl::StatusOr<Command> ReadCommand(std::span<const std::string_view> arguments,
                                    const flags::Memory& memory) {
  // As in etcd, flags may come before the word too.
  std::vector<std::string_view> words(arguments.begin(), arguments.end());
  const auto verb = std::ranges::find(words, "start");
  const bool starts = verb != words.end();
  if (starts) words.erase(verb);
  QUORATE_ASSIGN_OR_RETURN(Settings settings, flags::ReadCommandLine(words, FindProxyFlag));
  ProxyValues values(std::move(settings));
  Command command{.show_help = values.Of("help", Switch)};
  if (command.show_help) return command;
  values.Require(starts, "write `quorate grpc-proxy start`, and then the flags");
  for (const Flag& flag : RefusedProxyFlags()) {
    values.Require(values.Of(flag.name).empty(),
                   fmt::format("--{}: not supported: {}", flag.name, flag.help));
  }
  for (const Flag& flag : IgnoredProxyFlags()) {
    if (!values.Has(flag.name)) continue;
    command.warnings.push_back(
        {"flag has no effect", fmt::format("--{}", flag.name), std::string(flag.help)});
  }
  if (values.Of("debug", Switch)) command.log_level = LogLevel::kDebug;
  command.log_format = static_cast<LogFormat>(
      values.Of("log-format", Choice, std::vector<std::string_view>{"console", "json"}));

  Options& options = command.options;
  options.key_prefix = values.Of("namespace");
  options.ordered_reads = values.Of("experimental-serializable-ordering", Switch);
  ReadUpstream(values, options);
  ReadListenTls(values, options.listen_tls);
  if (!options.listen_tls.enabled() && !options.listen_tls.crl_file.empty()) {
    command.warnings.push_back(
        {"flag has no effect", "--client-crl-file", "clients do not use TLS"});
  }
  ReadListeners(values, options);
  ReadDiscovery(values, options.discovery);
  FitToMemory(values, memory, options);
  QUORATE_RETURN_IF_ERROR(values.status());
  QUORATE_RETURN_IF_ERROR(flags::CheckLimit(memory, kMinProxyMemory, "a proxy"));
  return command;
}

std::string Usage() {
  return "Usage: quorate grpc-proxy start [flags]\n\n"
         "Serves etcd's v3 API in front of a cluster of Quorate or etcd, and shares watches.\n\n" +
         flags::Help(ProxyFlags()) +
         "\nThe other flags of `etcd grpc-proxy start` are accepted with a notice, or refused with "
         "the\nreason.\n";
}

}  // namespace quorate::proxy
