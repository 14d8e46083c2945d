// quorate-load: sends one workload to members on loopback, and prints one line of JSON.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <ctime>

#include "tests/bench/runner.h"

ABSL_FLAG(std::vector<std::string>, endpoints, {}, "The members, each as 127.x.x.x:PORT");
ABSL_FLAG(std::string, cacert, "", "Use TLS, and trust the CA in this file");
ABSL_FLAG(std::string, token, "", "Sent with each call");
ABSL_FLAG(std::string, workload, "", "fill, bulk-fill, write, read, watch or kubernetes");
ABSL_FLAG(uint64_t, requests, 100'000, "Calls in all");
ABSL_FLAG(uint64_t, callers, 256, "Calls under way at once");
ABSL_FLAG(bool, paced, false, "Make one call at a time, and wait for its events");
ABSL_FLAG(uint64_t, rate, 0, "Calls a second. It first prints an empty line, and SIGINT ends it");
ABSL_FLAG(uint64_t, connections, 8, "Connections, dealt to the endpoints in turn");
ABSL_FLAG(uint64_t, keys, 100'000, "Distinct keys");
ABSL_FLAG(uint64_t, watchers, 10'000, "Watchers, in the workloads that have them");
ABSL_FLAG(uint32_t, value_size, 256, "Bytes in a value");

namespace quorate::bench {
namespace {

using absl::GetFlag;

volatile std::sig_atomic_t interrupted = 0;

absl::StatusOr<Channels> DialAll(const std::vector<std::string>& endpoints, uint64_t connections,
                                 net::TlsContext* tls) {
  if (endpoints.empty()) return absl::InvalidArgumentError("give --endpoints=127.x.x.x:PORT,...");
  Channels channels;
  for (uint64_t i = 0; i < connections; ++i) {
    QUORATE_ASSIGN_OR_RETURN(
        auto channel, Channel::Dial(endpoints[i % endpoints.size()], tls, GetFlag(FLAGS_token)));
    channels.push_back(std::move(channel));
  }
  return channels;
}

absl::StatusOr<Latencies> RunAsFlagsSay(Workload& workload, const Channels& channels) {
  const uint64_t requests = GetFlag(FLAGS_requests);
  const uint64_t callers = GetFlag(FLAGS_callers);
  const uint64_t rate = GetFlag(FLAGS_rate);
  if (GetFlag(FLAGS_paced)) return RunPaced(workload, channels, requests);
  if (rate == 0) return Run(workload, channels, callers, requests);
  std::signal(SIGINT, [](int) { interrupted = 1; });
  fmt::print("\n");
  std::fflush(stdout);
  return RunAtRate(workload, channels, callers, requests, rate, [] { return interrupted != 0; });
}

double PercentileSeconds(Latencies& latencies, ptrdiff_t percent) {
  const auto at = latencies.begin() + std::ssize(latencies) * percent / 100;
  std::ranges::nth_element(latencies, at);
  return std::chrono::duration<double>(*at).count();
}

absl::Status Main() {
  const uint64_t connections = GetFlag(FLAGS_connections);
  const Shape shape{GetFlag(FLAGS_keys), GetFlag(FLAGS_value_size), GetFlag(FLAGS_watchers)};
  if (std::min({GetFlag(FLAGS_requests), GetFlag(FLAGS_callers), connections, shape.keys,
                shape.watchers}) == 0) {
    return absl::InvalidArgumentError(
        "--requests, --callers, --connections, --keys and --watchers must be 1 or more");
  }
  if (GetFlag(FLAGS_workload) == "kubernetes" && shape.keys <= GetFlag(FLAGS_callers)) {
    return absl::InvalidArgumentError("the workload kubernetes needs more --keys than --callers");
  }
  std::unique_ptr<net::TlsContext> tls;
  if (const std::string ca_file = GetFlag(FLAGS_cacert); !ca_file.empty()) {
    QUORATE_ASSIGN_OR_RETURN(tls,
                             net::TlsContext::Load({.ca_file = ca_file, .http2_client = true}));
  }
  QUORATE_ASSIGN_OR_RETURN(const auto workload, NewWorkload(GetFlag(FLAGS_workload), shape));
  QUORATE_ASSIGN_OR_RETURN(const Channels channels,
                           DialAll(GetFlag(FLAGS_endpoints), connections, tls.get()));

  const std::clock_t cpu_at_start = std::clock();
  const auto start = std::chrono::steady_clock::now();
  QUORATE_ASSIGN_OR_RETURN(Latencies latencies, RunAsFlagsSay(*workload, channels));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const double cpu = static_cast<double>(std::clock() - cpu_at_start) / CLOCKS_PER_SEC;
  fmt::print(R"({{"requests": {}, "seconds": {}, "cpu_seconds": {}, "median": {}, "p99": {}}})"
             "\n",
             latencies.size(), elapsed.count(), cpu, PercentileSeconds(latencies, 50),
             PercentileSeconds(latencies, 99));
  return absl::OkStatus();
}

}  // namespace
}  // namespace quorate::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = quorate::bench::Main();
  if (!status.ok()) fmt::print(stderr, "quorate-load: {}\n", quorate::Message(status));
  return status.ok() ? 0 : 1;
}
