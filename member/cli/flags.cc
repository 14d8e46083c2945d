#include "member/cli/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <limits>
#include <vector>

namespace quorate::cli {
namespace {

using Setter = decltype(Flag::set);
using Options = replica::Options;
using net::TlsOptions;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

// The setter that stores what `parse` gives at config.*path[0].*path[1].
template <typename Parse, typename... Path>
Setter Into(Parse parse, Path... path) {
  return [=](std::string_view text, Config& config) -> absl::Status {
    QUORATE_ASSIGN_OR_RETURN(auto value, parse(text));
    (config.*....*path) = std::move(value);
    return absl::OkStatus();
  };
}

absl::StatusOr<std::string> Text(std::string_view text) { return std::string(text); }

absl::StatusOr<bool> Switch(std::string_view text) {
  bool value = false;
  if (absl::SimpleAtob(AbslView(text), &value)) return value;
  return absl::InvalidArgumentError(fmt::format("{:?} must be true or false", text));
}

template <typename Result>
auto Number(int64_t least, int64_t most) {
  return [=](std::string_view text) -> absl::StatusOr<Result> {
    int64_t value = 0;
    if (absl::SimpleAtoi(AbslView(text), &value) && value >= least && value <= most) {
      return Result(value);
    }
    return absl::InvalidArgumentError(
        fmt::format("{:?} must be a whole number from {} to {}", text, least, most));
  };
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(AbslView(text), ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

absl::StatusOr<std::vector<net::Url>> Urls(std::string_view text) {
  std::vector<net::Url> urls;
  for (const std::string& item : SplitList(text)) {
    QUORATE_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(item));
    urls.push_back(std::move(url));
  }
  return urls;
}

absl::StatusOr<std::vector<net::Url>> SomeUrls(std::string_view text) {
  if (SplitList(text).empty()) return absl::InvalidArgumentError("give at least one URL");
  return Urls(text);
}

absl::StatusOr<std::vector<InitialPeer>> Peers(std::string_view text) {
  std::vector<InitialPeer> peers;
  for (const std::string& item : SplitList(text)) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(fmt::format("{:?} must be written as NAME=URL", item));
    }
    QUORATE_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(item.substr(equals + 1)));
    peers.push_back({item.substr(0, equals), std::move(url)});
  }
  return peers;
}

absl::StatusOr<bool> IsExisting(std::string_view text) {
  if (text == "new" || text == "existing") return text == "existing";
  return absl::InvalidArgumentError(fmt::format("{:?} must be new or existing", text));
}

absl::StatusOr<LogLevel> Level(std::string_view text) {
  if (text == "debug") return LogLevel::kDebug;
  if (text == "info") return LogLevel::kInfo;
  if (text == "warn") return LogLevel::kWarning;
  if (text == "error") return LogLevel::kError;
  if (text == "panic" || text == "fatal") return LogLevel::kOff;
  return absl::InvalidArgumentError(
      fmt::format("{:?} must be debug, info, warn, error, panic or fatal", text));
}

const Flag* FindFlag(std::string_view name) {
  const auto found = std::ranges::find(AllFlags(), name, &Flag::name);
  return found == AllFlags().end() ? nullptr : &*found;
}

}  // namespace

std::span<const Flag> AllFlags() {
  // clang-format off
  static const std::vector<Flag> kFlags = {
      {"name", "NAME", "default", "This member's name.",
       Into(Text, &Config::replica, &Options::name)},
      {"data-dir", "PATH", "", "Where the data is kept. The default is NAME.etcd.",
       Into(Text, &Config::replica, &Options::data_dir)},

      {"listen-client-urls", "URLS", "http://localhost:2379", "Where to serve clients.",
       Into(SomeUrls, &Config::listen_client_urls)},
      {"advertise-client-urls", "URLS", "http://localhost:2379", "Where clients reach this member.",
       Into(SomeUrls, &Config::advertise_client_urls)},
      {"listen-peer-urls", "URLS", "http://localhost:2380", "Where to serve other members.",
       Into(SomeUrls, &Config::listen_peer_urls)},
      {"initial-advertise-peer-urls", "URLS", "http://localhost:2380",
       "Where other members reach this one.",
       Into(SomeUrls, &Config::advertise_peer_urls)},
      {"listen-metrics-urls", "URLS", "", "Where to serve only the probes, from the start.",
       Into(Urls, &Config::listen_metrics_urls)},
      {"listen-admin-urls", "URLS", "",
       "Where to serve, from the start and as root, anyone with a certificate from the peer CA.",
       Into(Urls, &Config::listen_admin_urls)},

      {"initial-cluster", "NAME=URL,...", "",
       "The members that a blank one starts with or joins. The default is this one alone.",
       Into(Peers, &Config::initial_cluster)},
      {"initial-cluster-state", "STATE", "new",
       "new to start a cluster, or existing to join one after `etcdctl member add`.",
       Into(IsExisting, &Config::join_existing)},
      {"initial-cluster-token", "TEXT", "etcd-cluster",
       "Tells apart new clusters that have the same URLs.",
       Into(Text, &Config::initial_cluster_token)},
      {"await-bootstrap", "", "false",
       "Wait for the Admin service's Found or Join when blank; stay up when removed or damaged.",
       Into(Switch, &Config::await_bootstrap)},

      {"cert-file", "PATH", "", "The certificate for https client and metrics URLs.",
       Into(Text, &Config::client_tls, &TlsOptions::cert_file)},
      {"key-file", "PATH", "", "Its key.",
       Into(Text, &Config::client_tls, &TlsOptions::key_file)},
      {"trusted-ca-file", "PATH", "", "Demand of clients a certificate from these authorities.",
       Into(Text, &Config::client_tls, &TlsOptions::ca_file)},
      {"client-cert-auth", "", "false", "Demand client certificates. --trusted-ca-file implies it.",
       Into(Switch, &Config::client_cert_auth)},
      {"client-cert-optional", "", "false",
       "With --trusted-ca-file: verify a client's certificate, but do not demand one.",
       Into(Switch, &Config::client_cert_optional)},
      {"peer-cert-file", "PATH", "", "The certificate for peers and the admin URLs.",
       Into(Text, &Config::peer_tls, &TlsOptions::cert_file)},
      {"peer-key-file", "PATH", "", "Its key.",
       Into(Text, &Config::peer_tls, &TlsOptions::key_file)},
      {"peer-trusted-ca-file", "PATH", "", "The authorities that sign peers' certificates.",
       Into(Text, &Config::peer_tls, &TlsOptions::ca_file)},
      {"peer-client-cert-auth", "", "false", "Demand certificates of peers, as https always does.",
       Into(Switch, &Config::peer_client_cert_auth)},

      {"heartbeat-interval", "MS", "100", "The time between a leader's heartbeats.",
       Into(Number<milliseconds>(1, 10000), &Config::replica, &Options::heartbeat_interval)},
      {"election-timeout", "MS", "1000", "How long a follower waits for a silent leader.",
       Into(Number<milliseconds>(5, 50000), &Config::replica, &Options::election_timeout)},
      {"snapshot-count", "COUNT", "10000", "Trim the log each time this many entries are applied.",
       Into(Number<uint64_t>(1, kLargest), &Config::replica, &Options::snapshot_count)},
      {"max-learners", "COUNT", "1", "The most learners that the cluster may have.",
       Into(Number<int>(1, 32), &Config::replica, &Options::max_learners)},
      {"max-txn-ops", "COUNT", "128", "The most operations in a transaction.",
       Into(Number<int>(1, kLargest), &Config::replica, &Options::max_txn_ops)},
      {"max-request-bytes", "BYTES", "1572864", "The largest write.",
       Into(Number<uint64_t>(1, 64 << 20), &Config::replica, &Options::max_request_bytes)},
      {"auth-token-ttl", "SECONDS", "300", "How long an unused token stays valid.",
       Into(Number<seconds>(1, kLargest), &Config::replica, &Options::token_ttl)},
      {"bcrypt-cost", "COST", "10", "The cost of hashing a password.",
       Into(Number<int>(4, 31), &Config::replica, &Options::bcrypt_cost)},

      {"log-level", "LEVEL", "info", "debug, info, warn, error, panic or fatal.",
       Into(Level, &Config::log_level)},
      {"version", "", "false", "Print the version and exit.", Into(Switch, &Config::show_version)},
      {"help", "", "false", "Print this help and exit.", Into(Switch, &Config::show_help)},
  };
  // clang-format on
  return kFlags;
}

absl::StatusOr<Settings> ReadCommandLine(std::span<const std::string_view> arguments) {
  Settings settings;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view argument = arguments[i] == "-h" ? "--help" : arguments[i];
    if (!argument.starts_with('-')) {
      return absl::InvalidArgumentError(
          fmt::format("unexpected argument {:?}; write flags as --name=value", argument));
    }
    argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
    const std::string name(argument.substr(0, argument.find('=')));
    const Flag* flag = FindFlag(name);
    if (flag == nullptr) {
      return absl::InvalidArgumentError(
          fmt::format("unknown flag {:?}; --help lists the flags", "--" + name));
    }
    if (argument.size() > name.size()) {
      settings[name] = argument.substr(name.size() + 1);
    } else if (flag->placeholder.empty()) {
      settings[name] = "true";
    } else if (++i < arguments.size()) {
      settings[name] = arguments[i];
    } else {
      return absl::InvalidArgumentError(
          fmt::format("--{0} needs a value, as in --{0}={1}", name, flag->placeholder));
    }
  }
  return settings;
}

std::string Usage() {
  std::string usage =
      "Usage: quorate [flags]\n\nRuns one member of a cluster that speaks etcd's v3 API.\n\n";
  for (const Flag& flag : AllFlags()) {
    usage += fmt::format("  --{}", flag.name);
    if (!flag.placeholder.empty()) {
      usage += fmt::format(" {}", flag.placeholder);
      if (!flag.default_text.empty()) usage += fmt::format(" (default {})", flag.default_text);
    }
    usage += fmt::format("\n      {}\n", flag.help);
  }
  return usage;
}

}  // namespace quorate::cli
