#include "operator/model/names.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "member/common/base/hash.h"
#include "operator/model/quantity.h"

namespace quorate::model {
namespace {

template <typename Number>
std::optional<Number> ParseInteger(std::string_view text, int base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::string Digest(const std::string& text) { return Hex(Checksum(text)); }

std::string CanonicalResources(const std::string& text) {
  nlohmann::json resources = nlohmann::json::parse(text);
  for (nlohmann::json& requests_or_limits : resources) {
    for (nlohmann::json& amount : requests_or_limits) {
      amount = Canonical(amount.is_string() ? amount.get<std::string>() : amount.dump());
    }
  }
  return resources.dump();
}

// Later fields add nothing while they are empty, so that an upgrade restarts no member.
std::string BucketSettings(const Storage& storage, const std::string& encryption_secret) {
  return fmt::format("{} {} {} {} {} {}{}{}", Describe(storage), storage.region, storage.path_style,
                     storage.credentials_secret, storage.ca_secret, encryption_secret,
                     storage.sse_algorithm, storage.sse_kms_key_id);
}

std::string BackupSettings(const Spec& spec) {
  if (!spec.backup) return "";
  const auto& [storage, encryption_secret, schedule, retention, verify_schedule] = *spec.backup;
  return fmt::format(" {} {} {}{}{}", BucketSettings(storage, encryption_secret), schedule,
                     retention.count(), verify_schedule.empty() ? "" : " ", verify_schedule);
}

std::string FollowSettings(const Spec& spec) {
  if (!spec.follow) return "";
  const Follow& follow = *spec.follow;
  return fmt::format(
      " follow {} {} {}",
      follow.storage ? BucketSettings(*follow.storage, follow.encryption_secret) : Describe(follow),
      follow.secret, spec.auth);
}

}  // namespace

std::string MemberName(const Cluster& cluster, int number) {
  return fmt::format("{}-{}", cluster.name, number);
}

int MemberNumber(const Cluster& cluster, std::string_view name) {
  const int number = ParseInteger<int>(name.substr(name.rfind('-') + 1), 10).value_or(0);
  return name == MemberName(cluster, number) ? number : 0;
}

std::string SourcePvc(const Cluster& cluster, const State& state) {
  if (state.bootstrapped || state.origin) return "";
  const auto& [archive, snapshot, etcd] = cluster.spec.bootstrap;
  if (archive && archive->storage.kind == StorageKind::kVolume) return MountPath(archive->storage);
  return snapshot ? snapshot->pvc : "";
}

std::string ExternalUrl(const Spec& spec) {
  const std::string& host = spec.external_host;
  if (host.empty()) return "";
  return fmt::format("{}://{}:{}", spec.tls ? "https" : "http",
                     host.find(':') == host.npos ? host : "[" + host + "]", spec.external_port);
}

std::optional<std::string> BootstrapSource(const Cluster& cluster, const State& state) {
  return state.bootstrapped ? state.bootstrap_source : NamedSource(cluster.spec.bootstrap);
}

bool IsMemberSecretName(const Cluster& cluster, const std::string& name) {
  const std::string member = name.substr(0, name.rfind('-'));
  return MemberNumber(cluster, member) != 0 && name == MemberSecretName(member);
}

bool IsSecretName(const Cluster& cluster, const std::string& name) {
  return name == RootSecretName(cluster) || name == ClientCaName(cluster) ||
         name == PeerCaName(cluster) || IsMemberSecretName(cluster, name);
}

std::string ExportCommand(const std::string& member) {
  return fmt::format("quorate snapshot save --data-dir {}/data {}.db", kDataPath, member);
}

std::string Selector(const Cluster& cluster) {
  return fmt::format("{}={},{}={}", kManagerLabel, kManager, kClusterLabel, cluster.name);
}

Addresses::Addresses(const Cluster& cluster, const State& state)
    : service_(cluster.name),
      peer_service_(PeerServiceName(cluster)),
      suffix_(fmt::format("{}.svc.{}", cluster.ns, state.domain)),
      client_scheme_(cluster.spec.tls ? "https" : "http"),
      external_url_(ExternalUrl(cluster.spec)) {}

std::string Addresses::ServiceHost() const { return fmt::format("{}.{}", service_, suffix_); }

std::string Addresses::ProxyUrl() const {
  return fmt::format("{}://{}.{}:{}", client_scheme_, ProxyName({.name = service_}), suffix_,
                     kClientPort);
}

std::string Addresses::MemberHost(const std::string& member) const {
  return fmt::format("{}.{}.{}", member, peer_service_, suffix_);
}

std::string Addresses::ClientUrl(const std::string& member) const {
  return fmt::format("{}://{}:{}", client_scheme_, MemberHost(member), kClientPort);
}

std::set<std::string> Addresses::ClientUrls(const std::string& member) const {
  std::set<std::string> urls = {ClientUrl(member), external_url_};
  urls.erase("");
  return urls;
}

std::string Addresses::ServiceUrl() const {
  return fmt::format("{}://{}:{}", client_scheme_, ServiceHost(), kClientPort);
}

std::string Addresses::PeerUrl(const std::string& member) const {
  return fmt::format("https://{}:{}", MemberHost(member), kPeerPort);
}

std::string PodSettings(const Spec& spec) {
  std::string text = fmt::format(
      "{} {} {} {} {} {} {}", spec.image, CanonicalResources(spec.resources), spec.pod_template,
      Raw(spec.spread), spec.token_ttl.count(), spec.tls, spec.require_client_certificates);
  // A field at its default adds nothing, so an upgrade that adds a field restarts no member.
  const auto add = [&](const char* name, const auto& value, const auto& usual) {
    if (value != usual) text += fmt::format(" {}={}", name, value);
  };
  const MemberConfig& config = spec.config;
  const Spec usual;
  add("maxRequestBytes", config.max_request_bytes, usual.config.max_request_bytes);
  add("maxTxnOps", config.max_txn_ops, usual.config.max_txn_ops);
  add("electionTimeout", config.election_timeout.count(), usual.config.election_timeout.count());
  add("heartbeatInterval", config.heartbeat_interval.count(),
      usual.config.heartbeat_interval.count());
  add("logLevel", config.log_level, usual.config.log_level);
  add("extraArgs", fmt::to_string(fmt::join(config.extra_args, "\n")), "");
  add("externalAddress", ExternalUrl(spec), "");
  add("audit", spec.audit_level, usual.audit_level);
  add("autoCompaction", spec.auto_compaction.count(), usual.auto_compaction.count());
  return Digest(text + BackupSettings(spec) + FollowSettings(spec));
}

std::string PvcSettings(const Spec& spec) {
  return Digest(
      fmt::format("{} {}", Canonical(spec.storage_size), spec.storage_class.value_or("*")));
}

std::string Hex(uint64_t id) { return fmt::format("{:x}", id); }

std::optional<uint64_t> ParseHex(std::string_view text) { return ParseInteger<uint64_t>(text, 16); }

std::string WriteTime(PreciseTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ",
                          absl::FromUnixMillis(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

std::optional<PreciseTime> ParseTime(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return PreciseTime(std::chrono::milliseconds(absl::ToUnixMillis(time)));
}

std::optional<std::chrono::milliseconds> ParseDuration(const std::string& text) {
  if (text.ends_with('d')) {
    const std::optional<uint16_t> days =
        ParseInteger<uint16_t>(text.substr(0, text.size() - 1), 10);
    if (!days) return std::nullopt;
    return std::chrono::days(*days);
  }
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration)) return std::nullopt;
  return absl::ToChronoMilliseconds(duration);
}

std::string FormatDuration(std::chrono::seconds duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

}  // namespace quorate::model
