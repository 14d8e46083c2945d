#include <vector>

#include "member/cli/config/flags.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

constexpr std::string_view kSwitch;
constexpr std::string_view kValue = "VALUE";

constexpr std::string_view kAlwaysOn = "this is always on";
constexpr std::string_view kNoBolt = "it tunes bbolt, and the data is in RocksDB";
constexpr std::string_view kNoProxy = "there is no v2 proxy; have clients call the members";
constexpr std::string_view kNoVersion2 =
    "there is no v2 API, as in etcd 3.6; drop it, and have clients use v3 (in Patroni, etcd3)";

std::vector<Flag> MakeFlags() {
  std::vector<Flag> flags;
  using Names = std::initializer_list<std::string_view>;
  const auto ignore = [&flags](std::string_view placeholder, std::string_view why, Names names) {
    for (const std::string_view name : names) {
      flags.push_back({name, placeholder, "", why, [=](std::string_view /*text*/, Config& config) {
                         config.warnings.push_back(
                             {"flag has no effect", fmt::format("--{}", name), std::string(why)});
                         return absl::OkStatus();
                       }});
    }
  };
  // Turning the feature off is accepted.
  const auto refuse = [&flags](std::string_view placeholder, std::string_view why, Names names) {
    for (const std::string_view name : names) {
      flags.push_back({name, placeholder, "", why, [=](std::string_view text, Config& /*config*/) {
                         if (text.empty() || !flags::Switch(text).value_or(true))
                           return absl::OkStatus();
                         return absl::InvalidArgumentError(fmt::format("not supported: {}", why));
                       }});
    }
  };

  refuse(kValue, kNoProxy, {"proxy"});
  refuse(kSwitch, kNoVersion2, {"enable-v2"});
  refuse(kValue, kNoVersion2, {"experimental-enable-v2v3"});

  ignore(kSwitch, kAlwaysOn,
         {"pre-vote", "strict-reconfig-check", "socket-reuse-address",
          "experimental-initial-corrupt-check", "experimental-compact-hash-check-enabled",
          "experimental-enable-lease-checkpoint", "experimental-enable-lease-checkpoint-persist"});
  ignore(kValue, "--corrupt-check-time sets how often hashes are compared",
         {"compact-hash-check-time"});
  ignore(kSwitch, "writes are always synced", {"unsafe-no-fsync"});
  ignore(kSwitch, "--election-timeout alone times elections", {"initial-election-tick-advance"});
  ignore(kSwitch, "Defragment does not block clients",
         {"experimental-stop-grpc-service-on-defrag"});
  ignore(kSwitch, kNoBolt, {"memory-mlock", "experimental-txn-mode-write-with-shared-buffer"});
  ignore(kValue, kNoBolt,
         {"backend-batch-interval", "backend-batch-limit", "backend-bbolt-freelist-type",
          "bootstrap-defrag-threshold-megabytes", "compaction-batch-limit",
          "compaction-sleep-interval"});
  ignore(kValue, "the log is kept for as long as a member needs it",
         {"max-snapshots", "max-wals", "snapshot-catchup-entries"});
  ignore(kValue, "clients may ping at any rate, and TCP probes a connection that is idle for 30 s",
         {"grpc-keepalive-min-time", "grpc-keepalive-interval", "grpc-keepalive-timeout"});
  ignore(kValue, "a silent peer connection is replaced after three election timeouts",
         {"raft-read-timeout", "raft-write-timeout"});
  ignore(kSwitch, "a member never shares its ports", {"socket-reuse-port"});
  ignore(kSwitch, "the address that a peer dials from is never checked",
         {"peer-skip-client-san-verification"});
  ignore(kValue, "the gateway does not dial its own member",
         {"client-cert-file", "client-key-file"});
  ignore(kSwitch, "pprof is for Go programs; use perf", {"enable-pprof"});
  ignore(kValue, "there is one logger", {"logger"});
  ignore(kValue, "there is no downgrade", {"downgrade-check-time"});
  ignore(kSwitch, "use --log-level", {"debug"});
  ignore(kValue, "use --log-level", {"log-package-levels"});
  ignore(kValue, "use --log-outputs", {"log-output"});
  for (const std::string_view name : kIgnoredByEtcd) ignore(kSwitch, "etcd ignores it too", {name});
  ignore(kValue, "there is no v2 store", {"v2-deprecation"});
  ignore(kValue, kNoProxy,
         {"proxy-failure-wait", "proxy-refresh-interval", "proxy-dial-timeout",
          "proxy-write-timeout", "proxy-read-timeout"});
  ignore(kValue, "there is no v2 discovery", {"discovery-fallback", "discovery-proxy"});
  ignore(kValue, "a call to the discovery service gets 5 s, and is then repeated",
         {"discovery-dial-timeout", "discovery-request-timeout", "discovery-keepalive-time",
          "discovery-keepalive-timeout"});
  return flags;
}

}  // namespace

std::span<const Flag> UnsupportedFlags() {
  static const std::vector<Flag> kFlags = MakeFlags();
  return kFlags;
}

}  // namespace quorate::cli
