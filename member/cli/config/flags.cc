#include "member/cli/config/flags.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "member/backup/restore/blocking_client.h"
#include "member/cli/config/etcd_values.h"
#include "member/cli/config/flag_values.h"
#include "member/cli/config/urls.h"
#include "member/common/base/quote.h"
#include "member/common/flags/go_syntax.h"

namespace quorate::cli {
namespace {

using Setter = decltype(Flag::set);
using Options = replica::Options;
using admin::v1::Location;
using flags::Choice;
using flags::Ciphers;
using flags::List;
using flags::MaxTlsVersion;
using flags::Period;
using flags::PeriodIn;
using flags::Streams;
using flags::Switch;
using flags::Text;
using flags::TlsVersion;
using flags::Urls;
using flags::UrlsWithoutLogin;
using flags::Years;
using net::TlsOptions;
using rpc::HttpPolicy;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

using diagnosis::TracingOptions;

// etcd also takes these with kOldPrefix in front.
constexpr std::string_view kOldPrefix = "experimental-";
constexpr std::string_view kOnceExperimental[] = {"backend-bbolt-freelist-type",
                                                  "bootstrap-defrag-threshold-megabytes",
                                                  "compact-hash-check-time",
                                                  "compaction-batch-limit",
                                                  "compaction-sleep-interval",
                                                  "corrupt-check-time",
                                                  "distributed-tracing-address",
                                                  "distributed-tracing-instance-id",
                                                  "distributed-tracing-sampling-rate",
                                                  "distributed-tracing-service-name",
                                                  "downgrade-check-time",
                                                  "enable-distributed-tracing",
                                                  "max-learners",
                                                  "memory-mlock",
                                                  "peer-skip-client-san-verification",
                                                  "snapshot-catchup-entries",
                                                  "warning-apply-duration",
                                                  "warning-unary-request-duration",
                                                  "watch-progress-notify-interval"};

// The setter that stores what `parse` gives at config.*path[0].*path[1].
template <typename Parse, typename... Path>
Setter Into(Parse parse, Path... path) {
  return [=](std::string_view text, Config& config) -> absl::Status {
    QUORATE_ASSIGN_OR_RETURN(auto value, parse(text));
    (config.*....*path) = std::move(value);
    return absl::OkStatus();
  };
}

template <typename Result>
auto Number(int64_t least, int64_t most) {
  return [=](std::string_view text) -> absl::StatusOr<Result> {
    QUORATE_ASSIGN_OR_RETURN(const int64_t value, flags::GoIntegerIn(text, least, most));
    return static_cast<Result>(value);
  };
}

absl::StatusOr<int> Count(std::string_view text) { return flags::GoIntegerUpTo(text, kLargest); }

auto Time(Duration unit, int64_t least, int64_t most) {
  return [=](std::string_view text) { return PeriodIn(unit, text, least, most); };
}

// `Result` is a bool or an enum whose values are in the order of `choices`.
template <typename Result>
auto OneOf(const std::vector<std::string_view>& choices) {
  return [=](std::string_view text) -> absl::StatusOr<Result> {
    QUORATE_ASSIGN_OR_RETURN(const size_t position, Choice(text, choices));
    return static_cast<Result>(position);
  };
}

absl::StatusOr<std::vector<std::string>> Names(std::string_view text) { return List(text); }

absl::StatusOr<LogLevel> Level(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(AbslView(text));
  if (lower == "warning") return LogLevel::kWarning;
  QUORATE_ASSIGN_OR_RETURN(const size_t position, Choice(lower, {"debug", "info", "warn", "error",
                                                                 "dpanic", "panic", "fatal"}));
  return std::min(static_cast<LogLevel>(position), LogLevel::kOff);
}

absl::StatusOr<std::vector<std::string>> Outputs(std::string_view text) {
  std::vector<std::string> outputs;
  for (std::string& output : List(text)) {
    // systemd takes a service's standard error to the journal.
    if (output == "default" || output == "systemd/journal") output = "stderr";
    if (output.starts_with("file:///")) output.erase(0, std::string_view("file://").size());
    if (std::ranges::count(outputs, output) == 0) outputs.push_back(output);
  }
  if (outputs.empty()) outputs.emplace_back("stderr");
  return outputs;
}

absl::StatusOr<std::vector<std::string>> AuditOutputs(std::string_view text) {
  return List(text).empty() ? std::vector<std::string>() : Outputs(text);
}

Setter IntoThreshold(Duration diagnosis::Thresholds::* threshold) {
  return [=](std::string_view text, Config& config) -> absl::Status {
    if (text.empty()) return absl::OkStatus();
    QUORATE_ASSIGN_OR_RETURN(const Duration period, flags::GoDuration(text));
    // Files that were written for etcd often have a zero for the default.
    if (period <= Duration{}) return absl::OkStatus();
    config.slow.*threshold = period;
    config.slow.log_names = true;
    return absl::OkStatus();
  };
}

// As in etcd, these two are checked only if tracing is on.
absl::Status SetCollector(std::string_view text, Config& config) {
  if (!config.tracing.enabled) return absl::OkStatus();
  config.tracing.address = text;
  return restore::BlockingClient::OptionsFor(config.tracing.address, {}).status();
}

absl::Status SetSamplingRate(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(config.tracing.samples_per_million,
                           config.tracing.enabled
                               ? flags::GoIntegerIn(text, 0, TracingOptions::kMillion)
                               : flags::GoInteger(text));
  return absl::OkStatus();
}

// The outputs are already set, because they come earlier in the table.
absl::Status EnableRotation(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const bool on, Switch(text));
  if (!on) return absl::OkStatus();
  config.log_rotation.emplace();
  const auto is_stream = [](const std::string& name) {
    return name == "stderr" || name == "stdout";
  };
  if (std::ranges::all_of(config.log_outputs, is_stream)) {
    config.warnings.push_back(
        {"flag has no effect", "--enable-log-rotation", "--log-outputs names no file"});
  }
  return absl::OkStatus();
}

// As in etcd, it is read only if rotation is on.
absl::Status SetRotation(std::string_view text, Config& config) {
  if (!config.log_rotation) return absl::OkStatus();
  return Into(ParseLogRotation, &Config::log_rotation)(text, config);
}

// For clients and peers alike.
template <typename Parse, typename Field>
Setter IntoBothTls(Parse parse, Field field) {
  return [=](std::string_view text, Config& config) {
    QUORATE_RETURN_IF_ERROR(Into(parse, &Config::client_tls, field)(text, config));
    return Into(parse, &Config::peer_tls, field)(text, config);
  };
}

// These two come first among the backup flags. They create the settings that the others fill in.
absl::Status SetBackupUrl(std::string_view text, Config& config) {
  if (text.empty()) return absl::OkStatus();
  return bucket::SetUrl(text, config.backup.emplace().storage.location);
}

absl::Status SetBucket(std::string_view text, Config& config) {
  if (!text.empty()) config.backup.emplace().storage.location.set_bucket(std::string(text));
  return absl::OkStatus();
}

// The setter that stores what `parse` gives at config.backup->*path[0].*path[1].
template <typename Parse, typename... Path>
Setter IntoBackup(Parse parse, Path... path) {
  return [=](std::string_view text, Config& config) -> absl::Status {
    QUORATE_ASSIGN_OR_RETURN(auto value, parse(text));
    if (config.backup) ((*config.backup).*....*path) = std::move(value);
    return absl::OkStatus();
  };
}

// The two buckets that a member can use. Each is null unless an earlier flag has named it.
using BucketOf = bucket::Options* (*)(Config&);
bucket::Options* BackupBucket(Config& config) {
  return config.backup ? &config.backup->storage : nullptr;
}
bucket::Options* SourceBucket(Config& config) {
  return config.follow.archive ? &*config.follow.archive : nullptr;
}

Setter IntoBucket(BucketOf bucket, std::string bucket::Options::* field) {
  return [=](std::string_view text, Config& config) {
    if (bucket(config) != nullptr && !text.empty()) bucket(config)->*field = text;
    return absl::OkStatus();
  };
}

Setter IntoLocation(BucketOf bucket, std::string* (Location::*field)()) {
  return [=](std::string_view text, Config& config) {
    if (bucket(config) != nullptr && !text.empty()) *(bucket(config)->location.*field)() = text;
    return absl::OkStatus();
  };
}

// The endpoint is already set, because it comes earlier in the table.
Setter IntoPathStyle(BucketOf bucket) {
  return [=](std::string_view text, Config& config) -> absl::Status {
    if (bucket(config) == nullptr) return absl::OkStatus();
    Location& location = bucket(config)->location;
    bool on = !location.endpoint().empty();
    if (!text.empty()) {
      QUORATE_ASSIGN_OR_RETURN(on, Switch(text));
    }
    location.set_path_style(on);
    return absl::OkStatus();
  };
}

absl::Status SetSourceArchive(std::string_view text, Config& config) {
  if (text.empty()) return absl::OkStatus();
  return bucket::SetUrl(text, config.follow.archive.emplace().location);
}

absl::StatusOr<std::optional<Schedule>> ScheduleOrNever(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return Schedule::Parse(text);
}

// Zero is refused: a user may mean "keep everything", and would lose everything.
absl::StatusOr<Duration> BackupRetention(std::string_view text) {
  const absl::StatusOr<Duration> period = Period(text);
  if (period.ok() && *period >= seconds(1)) return *period;
  return absl::InvalidArgumentError(
      fmt::format("{} must be a time from 1s to 100 years, such as 168h for a week", Quoted(text)));
}

// ReadSettings has acted on it already.
absl::Status SetNothing(std::string_view /*text*/, Config& /*config*/) { return absl::OkStatus(); }

}  // namespace

std::span<const Flag> AllFlags() {
  // clang-format off
  static const std::vector<Flag> kFlags = {
      {"name", "NAME", "default", "This member's name.",
       Into(Text, &Config::replica, &Options::name)},
      {"data-dir", "PATH", "", "Where the data is kept. The default is NAME.etcd.",
       Into(Text, &Config::replica, &Options::data_dir)},
      {"wal-dir", "PATH", "", "Where the log is kept. The default is the data directory.",
       Into(Text, &Config::replica, &Options::wal_dir)},
      {"config-file", "PATH", "", "A YAML file of settings, which replaces all flags and variables.",
       SetNothing},

      {"listen-client-urls", "URLS", kDefaultClientUrl, "Where to serve clients.",
       Into(UrlsOr(kDefaultClientUrl), &Config::listen_client_urls)},
      {"listen-client-http-urls", "URLS", "",
       "Where to serve the gateway, probes and metrics. The client URLs then serve only gRPC.",
       Into(Urls, &Config::listen_client_http_urls)},
      {"advertise-client-urls", "URLS", kDefaultClientUrl, "Where clients reach this member.",
       Into(UrlsOr(kDefaultClientUrl), &Config::advertise_client_urls)},
      {"listen-peer-urls", "URLS", kDefaultPeerUrl, "Where to serve other members.",
       Into(UrlsOr(kDefaultPeerUrl), &Config::listen_peer_urls)},
      {"initial-advertise-peer-urls", "URLS", kDefaultPeerUrl,
       "Where other members reach this one.",
       Into(UrlsOr(kDefaultPeerUrl), &Config::advertise_peer_urls)},
      {"listen-metrics-urls", "URLS", "",
       "Where to serve only probes and metrics. Opens early during startup.",
       Into(Urls, &Config::listen_metrics_urls)},
      {"listen-admin-urls", "URLS", "",
       "Where to serve the admin API. Any certificate from the peer CA gets root access there.",
       Into(Urls, &Config::listen_admin_urls)},

      {"initial-cluster", "NAME=URL,...", "",
       "The members to bootstrap with or to join. The default is only this member.",
       Into(Text, &Config::initial_cluster)},
      {"initial-cluster-state", "STATE", "new",
       "new to start a cluster, or existing to join one after `etcdctl member add`.",
       Into(OneOf<bool>({"new", "existing"}), &Config::join_existing)},
      {"initial-cluster-token", "TEXT", "etcd-cluster",
       "Distinguishes new clusters that have the same URLs.",
       Into(Text, &Config::initial_cluster_token)},
      {"discovery-srv", "DOMAIN", "",
       "Find the initial members in the SRV records of this domain.",
       Into(Text, &Config::discovery, &DiscoveryOptions::srv_domain)},
      {"discovery-srv-name", "SUFFIX", "",
       "A suffix for the name of the service in those records.",
       Into(Text, &Config::discovery, &DiscoveryOptions::srv_name)},
      {"discovery-endpoints", "ENDPOINTS", "",
       "Find the initial members at this etcd, by v3 discovery.",
       Into(Names, &Config::discovery, &DiscoveryOptions::endpoints)},
      {"discovery-token", "TEXT", "",
       "The cluster's name at the discovery service.",
       Into(Text, &Config::discovery, &DiscoveryOptions::token)},
      {"discovery-insecure-transport", "", "true",
       "Use no TLS for a discovery endpoint that has no scheme.",
       Into(Switch, &Config::discovery, &DiscoveryOptions::insecure_transport)},
      {"discovery-insecure-skip-tls-verify", "", "false",
       "Refused if the discovery service is called over TLS.",
       Into(Switch, &Config::discovery, &DiscoveryOptions::skip_verify)},
      {"discovery-cacert", "PATH", "",
       "The CAs that sign the discovery service's certificate.",
       Into(Text, &Config::discovery, &DiscoveryOptions::ca_file)},
      {"discovery-cert", "PATH", "",
       "A client certificate for the discovery service.",
       Into(Text, &Config::discovery, &DiscoveryOptions::cert_file)},
      {"discovery-key", "PATH", "",
       "The private key of --discovery-cert.",
       Into(Text, &Config::discovery, &DiscoveryOptions::key_file)},
      {"discovery-user", "NAME", "",
       "NAME or NAME:PASSWORD, for the discovery service.",
       Into(Text, &Config::discovery, &DiscoveryOptions::user)},
      {"discovery-password", "TEXT", "",
       "The password of --discovery-user.",
       Into(Text, &Config::discovery, &DiscoveryOptions::password)},
      {"discovery", "URL", "",
       "v2 discovery. It is ignored if the member has data, and otherwise refused.",
       Into(Text, &Config::discovery, &DiscoveryOptions::v2_url)},
      {"force-new-cluster", "", "false",
       "Keep the data, and remove every other member. Use it for one start only.",
       Into(Switch, &Config::replica, &Options::force_new_cluster)},
      {"await-bootstrap", "", "false",
       "Wait for the Admin service's Found or Join when blank; stay up when removed or damaged.",
       Into(Switch, &Config::await_bootstrap)},
      {"retired", "", "false",
       "Serve no clients or peers, and offer the data to the Admin service's Export.",
       Into(Switch, &Config::replica, &Options::retired)},

      {"cert-file", "PATH", "", "The certificate for https client and metrics URLs.",
       Into(Text, &Config::client_tls, &TlsOptions::cert_file)},
      {"key-file", "PATH", "", "Its key.",
       Into(Text, &Config::client_tls, &TlsOptions::key_file)},
      {"trusted-ca-file", "PATH", "", "Require client certificates that these CAs signed (mTLS).",
       Into(Text, &Config::client_tls, &TlsOptions::ca_file)},
      {"client-cert-auth", "", "false", "Require client certificates. --trusted-ca-file implies it.",
       Into(Switch, &Config::client_cert_auth)},
      {"client-cert-optional", "", "false",
       "With --trusted-ca-file: verify a client's certificate, but do not require one.",
       Into(Switch, &Config::client_cert_optional)},
      {"client-crl-file", "PATH", "", "Reject the client certificates that this CRL revokes.",
       Into(Text, &Config::client_tls, &TlsOptions::crl_file)},
      {"client-cert-allowed-hostname", "HOSTS", "",
       "A client's certificate must be valid for one of these hosts.",
       Into(Names, &Config::client_tls, &TlsOptions::allowed_hosts)},
      {"client-cert-allowed-cn", "NAMES", "",
       "A client's certificate must have one of these common names.",
       Into(Names, &Config::client_tls, &TlsOptions::allowed_common_names)},
      {"auto-tls", "", "false", "Without --cert-file, serve a self-signed certificate.",
       Into(Switch, &Config::auto_tls)},
      {"peer-cert-file", "PATH", "", "The certificate for peers and the admin URLs.",
       Into(Text, &Config::peer_tls, &TlsOptions::cert_file)},
      {"peer-key-file", "PATH", "", "Its key.",
       Into(Text, &Config::peer_tls, &TlsOptions::key_file)},
      {"peer-trusted-ca-file", "PATH", "", "The CAs that sign peers' certificates, instead of the system's CAs.",
       Into(Text, &Config::peer_tls, &TlsOptions::ca_file)},
      {"peer-client-cert-auth", "", "false",
       "Require peer certificates. --peer-trusted-ca-file implies it.",
       Into(Switch, &Config::peer_client_cert_auth)},
      {"peer-client-cert-file", "PATH", "",
       "A separate certificate for outgoing connections to peers.",
       Into(Text, &Config::peer_tls, &TlsOptions::dial_cert_file)},
      {"peer-client-key-file", "PATH", "", "Its key.",
       Into(Text, &Config::peer_tls, &TlsOptions::dial_key_file)},
      {"peer-crl-file", "PATH", "", "Reject the peer certificates that this CRL revokes.",
       Into(Text, &Config::peer_tls, &TlsOptions::crl_file)},
      {"peer-cert-allowed-cn", "NAMES", "",
       "A peer's certificate must have one of these common names.",
       Into(Names, &Config::peer_tls, &TlsOptions::allowed_common_names)},
      {"peer-cert-allowed-hostname", "HOSTS", "",
       "A peer's certificate must be valid for one of these hosts.",
       Into(Names, &Config::peer_tls, &TlsOptions::allowed_hosts)},
      {"peer-auto-tls", "", "false",
       "Without --peer-cert-file, encrypt peer traffic but do not verify peers.",
       Into(Switch, &Config::peer_auto_tls)},
      {"self-signed-cert-validity", "YEARS", "1", "How long a self-signed certificate is valid.",
       IntoBothTls(Years, &TlsOptions::self_signed_years)},
      {"cipher-suites", "NAMES", "",
       "The suites of TLS 1.2. The default is ECDHE with GCM or ChaCha20.",
       IntoBothTls(Ciphers, &TlsOptions::ciphers)},
      {"tls-min-version", "VERSION", "TLS1.2", "TLS1.2 or TLS1.3.",
       IntoBothTls(TlsVersion, &TlsOptions::min_version)},
      {"tls-max-version", "VERSION", "TLS1.3", "TLS1.2 or TLS1.3.",
       IntoBothTls(MaxTlsVersion, &TlsOptions::max_version)},

      {"enable-grpc-gateway", "", "true", "Serve the JSON gateway, unless it is set to false.",
       Into(Switch, &Config::http_policy, &HttpPolicy::gateway)},
      {"cors", "ORIGINS", "*", "The origins that may send cross-origin (CORS) requests.",
       Into(Names, &Config::http_policy, &HttpPolicy::origins)},
      {"host-whitelist", "HOSTS", "*", "The allowed Host headers of HTTP requests without TLS.",
       Into(Names, &Config::http_policy, &HttpPolicy::hosts)},
      {"max-concurrent-streams", "COUNT", "8192",
       "The maximum number of concurrent calls on one client connection.",
       Into(Streams, &Config::max_streams)},
      {"max-buffer-bytes", "BYTES", "536870912",
       "The maximum memory for client requests and responses. A memory limit lowers the default.",
       Into(Number<size_t>(16 << 20, int64_t{1} << 40), &Config::max_buffer_bytes)},
      {"scrub-interval", "TIME", "1h",
       "The pause between checks of the data on disk (scrubs). 0 turns them off.",
       Into(Period, &Config::scrub_interval)},
      {"scrub-bytes-per-second", "BYTES", "4194304", "The maximum read rate of a scrub.",
       Into(Number<int64_t>(1 << 10, int64_t{1} << 40), &Config::scrub_bytes_per_second)},

      {"heartbeat-interval", "MS", "100", "The time between a leader's heartbeats.",
       Into(Time(milliseconds(1), 1, 10000), &Config::replica, &Options::heartbeat_interval)},
      {"election-timeout", "MS", "1000",
       "How long a follower waits for the leader before it starts an election.",
       Into(Time(milliseconds(1), 5, 50000), &Config::replica, &Options::election_timeout)},
      {"snapshot-count", "COUNT", "10000", "Trim the log in memory each time this many entries are applied.",
       SetSnapshotCount},
      {"max-learners", "COUNT", "1", "The maximum number of learners in the cluster.",
       SetMaxLearners},
      {"max-txn-ops", "COUNT", "128", "The maximum number of operations in a transaction.",
       Into(Count, &Config::replica, &Options::max_txn_ops)},
      {"max-request-bytes", "BYTES", "1572864", "The maximum size of a write request.",
       Into(Number<uint64_t>(1, 64 << 20), &Config::replica, &Options::max_request_bytes)},
      {"quota-backend-bytes", "BYTES", "0",
       "The maximum size of the database. 0 is 2 GiB, and -1 is no limit.",
       SetQuota},
      {"auto-compaction-mode", "MODE", "periodic", "periodic or revision.",
       Into(OneOf<bool>({"periodic", "revision"}), &Config::compact_by_revision)},
      {"auto-compaction-retention", "AMOUNT", "0",
       "The history to keep: hours, a time such as 30m, or revisions. 0 keeps all.", SetRetention},
      {"watch-progress-notify-interval", "DURATION", "10m",
       "The time between watch progress notifications.",
       SetProgressInterval},
      {"corrupt-check-time", "DURATION", "1m", "How often members compare their data.",
       SetCheckInterval},
      {"feature-gates", "NAME=BOOL,...", "", "etcd's gates are accepted; none is needed.", SetGates},

      {"auth-token", "KIND", "simple", "Or jwt,sign-method=RS256,priv-key=PATH,pub-key=PATH,ttl=5m.",
       SetTokenKind},
      {"auth-token-ttl", "SECONDS", "300", "How long an unused simple token stays valid.",
       SetTokenTtl},
      {"bcrypt-cost", "COST", "10", "The cost of hashing a password.",
       SetBcryptCost},

      {"backup-url", "URL", "", "Back up continuously to this s3://, gs://, azblob:// or file:// URL.",
       SetBackupUrl},
      {"backup-s3-bucket", "NAME", "", "Or to this S3 bucket.", SetBucket},
      {"backup-storage-endpoint", "URL", "", "The storage service. The default is the provider's own.",
       IntoLocation(BackupBucket, &Location::mutable_endpoint)},
      {"backup-storage-account", "NAME", "",
       "Azure's storage account. The default is AZURE_STORAGE_ACCOUNT.",
       IntoLocation(BackupBucket, &Location::mutable_account)},
      {"backup-storage-ca-file", "PATH", "", "The CAs to trust for it, instead of the system's CAs.",
       IntoBucket(BackupBucket, &bucket::Options::ca_file)},
      {"backup-storage-credentials-dir", "PATH", "",
       "A folder with a file in place of each variable that holds a credential.",
       IntoBucket(BackupBucket, &bucket::Options::credentials_folder)},
      {"backup-s3-prefix", "PATH", "", "The archive's folder in the bucket.",
       IntoLocation(BackupBucket, &Location::mutable_prefix)},
      {"backup-s3-endpoint", "URL", "", "The URL of the S3-compatible service. The default is AWS.",
       IntoLocation(BackupBucket, &Location::mutable_endpoint)},
      {"backup-s3-region", "NAME", "",
       "The bucket's region. The default is AWS_REGION, or us-east-1.",
       IntoLocation(BackupBucket, &Location::mutable_region)},
      {"backup-s3-path-style", "", "",
       "Name the bucket in the path, not the host. The default is true if there is an endpoint.",
       IntoPathStyle(BackupBucket)},
      {"backup-s3-ca-file", "PATH", "",
       "The CAs to trust for the S3 endpoint, instead of the system's CAs.",
       IntoBucket(BackupBucket, &bucket::Options::ca_file)},
      {"backup-s3-credentials-dir", "PATH", "",
       "A folder with the files AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. The default is AWS_*.",
       IntoBucket(BackupBucket, &bucket::Options::credentials_folder)},
      {"backup-s3-sse", "ALGORITHM", "", "Server-side encryption: AES256, aws:kms or aws:kms:dsse.",
       IntoLocation(BackupBucket, &Location::mutable_sse_algorithm)},
      {"backup-s3-sse-kms-key-id", "ID", "", "The KMS key for it. The default is the account's.",
       IntoLocation(BackupBucket, &Location::mutable_sse_kms_key_id)},
      {"backup-encryption-key-file", "PATH", "",
       "The archive's encryption key: random text of 32 characters or more.",
       IntoBackup(Text, &archive::Settings::encryption_key_file)},
      {"backup-schedule", "CRON", "0 */6 * * *", "When to take full snapshots, in UTC.",
       IntoBackup(Schedule::Parse, &archive::Settings::schedule)},
      {"backup-verify-schedule", "CRON", "",
       "When to restore the newest point, compare it and throw it away. The default is never.",
       IntoBackup(ScheduleOrNever, &archive::Settings::verify_schedule)},
      {"backup-retention", "DURATION", "168h", "How far back every point can be restored.",
       IntoBackup(BackupRetention, &archive::Settings::retention)},
      {"backup-backlog-bytes", "BYTES", "0",
       "The maximum backlog while the bucket is down. 0 is 1/8 of the quota, and 256 MiB or more.",
       IntoBackup(Number<uint64_t>(0, int64_t{1} << 40), &archive::Settings::backlog_bytes)},

      {"follow-endpoints", "URLS", "", "Make a new cluster a standby of this etcd or Quorate.",
       Into(UrlsWithoutLogin, &Config::follow, &follow::Settings::endpoints)},
      {"follow-credentials-dir", "PATH", "",
       "A folder with any of username, password, ca.crt, tls.crt and tls.key, for the source's root.",
       Into(Text, &Config::follow, &follow::Settings::credentials_dir)},
      {"follow-quiet-time", "DURATION", "15s",
       "How long no client may have gone to the source directly before a promotion.",
       Into(Time(seconds(1), 1, 3600), &Config::follow, &follow::Settings::quiet_time)},
      {"follow-require-auth", "", "false", "Copy nothing from a source that has auth off.",
       Into(Switch, &Config::follow, &follow::Settings::require_auth)},
      {"follow-archive", "URL", "", "Make a new cluster a standby of the archive at this URL.",
       SetSourceArchive},
      {"follow-storage-endpoint", "URL", "", "As --backup-storage-endpoint, for that archive.",
       IntoLocation(SourceBucket, &Location::mutable_endpoint)},
      {"follow-storage-account", "NAME", "", "As --backup-storage-account.",
       IntoLocation(SourceBucket, &Location::mutable_account)},
      {"follow-storage-ca-file", "PATH", "", "As --backup-storage-ca-file.",
       IntoBucket(SourceBucket, &bucket::Options::ca_file)},
      {"follow-storage-credentials-dir", "PATH", "", "As --backup-storage-credentials-dir.",
       IntoBucket(SourceBucket, &bucket::Options::credentials_folder)},
      {"follow-s3-endpoint", "URL", "", "As --backup-s3-endpoint, for that archive.",
       IntoLocation(SourceBucket, &Location::mutable_endpoint)},
      {"follow-s3-region", "NAME", "", "As --backup-s3-region.",
       IntoLocation(SourceBucket, &Location::mutable_region)},
      {"follow-s3-path-style", "", "", "As --backup-s3-path-style.", IntoPathStyle(SourceBucket)},
      {"follow-s3-ca-file", "PATH", "", "As --backup-s3-ca-file.",
       IntoBucket(SourceBucket, &bucket::Options::ca_file)},
      {"follow-s3-credentials-dir", "PATH", "", "As --backup-s3-credentials-dir.",
       IntoBucket(SourceBucket, &bucket::Options::credentials_folder)},
      {"follow-encryption-key-file", "PATH", "", "That archive's encryption key.",
       Into(Text, &Config::follow, &follow::Settings::encryption_key_file)},

      {"metrics", "LEVEL", "basic", "basic, or extensive to time every method.",
       SetMetricsLevel},
      {"warning-unary-request-duration", "DURATION", "",
       "Log requests that take longer; 300ms if unset. Setting it adds users and keys to the lines.",
       IntoThreshold(&diagnosis::Thresholds::request)},
      {"warning-apply-duration", "DURATION", "",
       "The same, for a read of keys and for applying a write; 100ms if unset.",
       IntoThreshold(&diagnosis::Thresholds::apply)},
      {"enable-distributed-tracing", "", "false", "Send spans to an OpenTelemetry collector.",
       Into(Switch, &Config::tracing, &TracingOptions::enabled)},
      {"distributed-tracing-address", "HOST:PORT", "localhost:4317",
       "The collector, which takes OTLP over gRPC without TLS.", SetCollector},
      {"distributed-tracing-service-name", "NAME", "etcd", "The spans' service.name.",
       Into(Text, &Config::tracing, &TracingOptions::service_name)},
      {"distributed-tracing-instance-id", "NAME", "", "The spans' service.instance.id.",
       Into(Text, &Config::tracing, &TracingOptions::instance_id)},
      {"distributed-tracing-sampling-rate", "COUNT", "0",
       "How many of a million requests to trace, of those whose client has not decided that.",
       SetSamplingRate},
      {"audit-log-outputs", "OUTPUTS", "", "Write an audit log to stdout, stderr or these files.",
       Into(AuditOutputs, &Config::audit, &audit::Options::outputs)},
      {"audit-level", "LEVEL", "writes", "writes, or all to log reads too.",
       Into(OneOf<audit::Level>({"writes", "all"}), &Config::audit, &audit::Options::level)},
      {"log-format", "FORMAT", "console", "console or json.",
       Into(OneOf<LogFormat>({"console", "json"}), &Config::log_format)},
      {"log-outputs", "OUTPUTS", "stderr", "stderr, stdout, or files to append to.",
       Into(Outputs, &Config::log_outputs)},
      {"enable-log-rotation", "", "false", "Rotate the files of the log and the audit log.", EnableRotation},
      {"log-rotation-config-json", "JSON",
       R"({"maxsize": 100, "maxage": 0, "maxbackups": 0, "localtime": false, "compress": false})",
       "A log file's size in MiB, and for how many days and how many backups are kept.",
       SetRotation},
      {"log-level", "LEVEL", "info", "debug, info, warn, error, panic or fatal.",
       Into(Level, &Config::log_level)},
      {"version", "", "false", "Print the version and exit.", Into(Switch, &Config::show_version)},
      {"help", "", "false", "Print this help and exit.", Into(Switch, &Config::show_help)},
  };
  // clang-format on
  return kFlags;
}

const Flag* FindFlag(std::string_view name) {
  if (name.starts_with(kOldPrefix) &&
      std::ranges::count(kOnceExperimental, name.substr(kOldPrefix.size())) > 0) {
    name.remove_prefix(kOldPrefix.size());
  }
  return flags::FindIn({AllFlags(), UnsupportedFlags()}, name);
}

// Container images set ETCD_VERSION to a number, and etcd 3.6 tolerates a leftover ETCD_ENABLE_V2.
bool IsOnlyForCommandLine(std::string_view name) {
  return name == "help" || name == "version" || name == "enable-v2" ||
         std::ranges::count(kIgnoredByEtcd, name) > 0;
}

std::string Usage() {
  const std::string usage =
      "Usage: quorate [flags]\n       quorate snapshot save|restore|status FILE [flags]\n"
      "       quorate backup list|verify|restore|prune URL [flags]\n"
      "       quorate follow status|promote [flags]\n"
      "       quorate top [flags]\n       quorate usage [PREFIX] [flags]\n"
      "       quorate log|undelete KEY [flags]\n       quorate quota set|list|delete [flags]\n"
      "       quorate grpc-proxy start [flags]\n\n"
      "Runs one member of a cluster that speaks etcd's v3 API.\n\n";
  return usage + flags::Help(AllFlags()) +
         "\nEach flag can be a variable instead, such as ETCD_DATA_DIR. etcd's other flags are "
         "accepted\nwith a notice, or refused with the reason.\n";
}

}  // namespace quorate::cli
