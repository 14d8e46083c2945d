// quorate-load: sends one workload to members on loopback, and prints one line of JSON.
// Most workloads print an empty line when they begin, after which SIGINT ends them in order.
// It exits with 2 if a server refused or fell behind, and with 1 on a wrong answer or a bad flag.
#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/reflection.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <map>

#include "tests/bench/nodes/listing.h"
#include "tests/bench/nodes/load.h"
#include "tests/bench/nodes/writes.h"
#include "tests/bench/runner.h"

ABSL_FLAG(std::vector<std::string>, endpoints, {}, "The members, each as 127.x.x.x:PORT");
ABSL_FLAG(std::string, cacert, "", "Use TLS, and trust the CA in this file");
ABSL_FLAG(std::string, token, "", "Sent with each call");
ABSL_FLAG(
    std::string, workload, "",
    "fill, bulk-fill, write, read or watch; or, for Kubernetes, fill-nodes, nodes or list-nodes");
ABSL_FLAG(uint64_t, requests, 100'000, "Calls in all");
ABSL_FLAG(uint64_t, callers, 256, "Calls under way at once");
ABSL_FLAG(bool, paced, false, "Make one call at a time, and wait for its events");
ABSL_FLAG(uint64_t, rate, 0, "Calls a second; 0 is as fast as it can");
ABSL_FLAG(uint64_t, connections, 8, "Connections, dealt to the endpoints in turn");
ABSL_FLAG(uint64_t, keys, 100'000, "Distinct keys");
ABSL_FLAG(uint64_t, watchers, 10'000, "Watchers, in the workloads that have them");
ABSL_FLAG(uint32_t, value_size, 256, "Bytes in a value");

ABSL_FLAG(uint64_t, nodes, 1'000, "The nodes of the Kubernetes cluster");
ABSL_FLAG(uint64_t, filled_nodes, 0, "fill-nodes: the store holds the objects of so many already");
ABSL_FLAG(std::vector<std::string>, resources, {}, "fill-nodes, list-nodes: only these, as pods");
ABSL_FLAG(uint64_t, page, 500, "list-nodes: objects in a page; 0 is all");
ABSL_FLAG(bool, keys_only, false, "list-nodes: leave out the values");
ABSL_FLAG(uint64_t, api_servers, 3, "nodes: each watches every resource");
ABSL_FLAG(uint64_t, percent, 100, "nodes: send only this share of the writes and lists");
ABSL_FLAG(uint64_t, seconds, 1'350, "nodes: how long it runs");
ABSL_FLAG(uint64_t, compaction_seconds, 300, "nodes: the time between compactions");

namespace quorate::bench {
namespace {

using absl::GetFlag;

std::atomic<bool> interrupted = false;

bool Interrupted() { return interrupted; }

// Tells whoever started this that the load begins.
void Announce() {
  std::signal(SIGINT, [](int) { interrupted = true; });
  fmt::print("\n");
  std::fflush(stdout);
}

using Dial = std::function<absl::StatusOr<Channels>(uint64_t connections)>;
using Report = std::map<std::string_view, double>;

absl::StatusOr<Channels> DialAll(net::TlsContext* tls, uint64_t connections) {
  const std::vector<std::string> endpoints = GetFlag(FLAGS_endpoints);
  if (endpoints.empty()) return absl::InvalidArgumentError("give --endpoints=127.x.x.x:PORT,...");
  Channels channels;
  for (uint64_t i = 0; i < connections; ++i) {
    QUORATE_ASSIGN_OR_RETURN(
        auto channel, Channel::Dial(endpoints[i % endpoints.size()], tls, GetFlag(FLAGS_token)));
    channels.push_back(std::move(channel));
  }
  return channels;
}

double Seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

Report ReportOn(Latencies latencies) {
  const auto percentile = [&](ptrdiff_t percent) {
    if (latencies.empty()) return 0.0;
    const auto at = latencies.begin() + (std::ssize(latencies) - 1) * percent / 100;
    std::ranges::nth_element(latencies, at);
    return Seconds(*at);
  };
  return {{"requests", latencies.size()},
          {"median", percentile(50)},
          {"p99", percentile(99)},
          {"slowest", percentile(100)}};
}

absl::StatusOr<Latencies> RunAsFlagsSay(Workload& workload, const Channels& channels) {
  const uint64_t requests = GetFlag(FLAGS_requests);
  const uint64_t callers = GetFlag(FLAGS_callers);
  const uint64_t rate = GetFlag(FLAGS_rate);
  if (GetFlag(FLAGS_paced)) return RunPaced(workload, channels, requests);
  Announce();
  if (rate == 0) return Run(workload, channels, callers, requests, Interrupted);
  return RunAtRate(workload, channels, callers, requests, rate, Interrupted);
}

absl::StatusOr<Report> SendPlain(const Dial& dial) {
  const Shape shape{GetFlag(FLAGS_keys), GetFlag(FLAGS_value_size), GetFlag(FLAGS_watchers)};
  QUORATE_ASSIGN_OR_RETURN(const auto workload, NewWorkload(GetFlag(FLAGS_workload), shape));
  QUORATE_ASSIGN_OR_RETURN(const Channels channels, dial(GetFlag(FLAGS_connections)));
  QUORATE_ASSIGN_OR_RETURN(Latencies latencies, RunAsFlagsSay(*workload, channels));
  return ReportOn(std::move(latencies));
}

absl::StatusOr<Report> FillNodes(const Dial& dial) {
  constexpr uint64_t kCallers = 64;
  const uint64_t first = GetFlag(FLAGS_filled_nodes);
  const uint64_t end = GetFlag(FLAGS_nodes);
  if (first >= end) return absl::InvalidArgumentError("--filled_nodes must be below --nodes");
  QUORATE_ASSIGN_OR_RETURN(const auto resources, ResourcesNamed(GetFlag(FLAGS_resources)));
  QUORATE_ASSIGN_OR_RETURN(const Channels channels, dial(GetFlag(FLAGS_connections)));
  ObjectFill fill(resources, first, end);
  QUORATE_ASSIGN_OR_RETURN(Latencies latencies, Run(fill, channels, kCallers, UINT64_MAX,
                                                    [&] { return fill.all_sent(); }));
  Report report = ReportOn(std::move(latencies));
  report["bytes"] = static_cast<double>(fill.bytes());
  return report;
}

absl::StatusOr<Report> ListNodes(const Dial& dial) {
  QUORATE_ASSIGN_OR_RETURN(const auto resources, ResourcesNamed(GetFlag(FLAGS_resources)));
  QUORATE_ASSIGN_OR_RETURN(const Channels channels, dial(1));
  uint64_t objects = 0;
  // Two stores agree on it if each object has the same revision and version in both.
  uint32_t digest = 0;
  const Listing::Options options{
      .page = GetFlag(FLAGS_page),
      .keys_only = GetFlag(FLAGS_keys_only),
      .visit = [&](const mvccpb::KeyValue& got) {
        ++objects;
        digest = static_cast<uint32_t>((digest * 31U + got.mod_revision()) * 31U + got.version());
      }};
  for (const Resource& resource : resources) {
    Listing listing(resource, GetFlag(FLAGS_nodes), *channels[0], options);
    QUORATE_RETURN_IF_ERROR(listing.Await(channels));
  }
  return Report{{"objects", objects}, {"digest", digest}};
}

absl::StatusOr<Report> SendNodes(const Dial& dial) {
  const Pace pace{.nodes = GetFlag(FLAGS_nodes),
                  .share = static_cast<double>(GetFlag(FLAGS_percent)) / 100,
                  .compaction_interval = std::chrono::seconds(GetFlag(FLAGS_compaction_seconds))};
  QUORATE_ASSIGN_OR_RETURN(NodeLoadResult result,
                           RunNodeLoad({.pace = pace,
                                        .api_servers = GetFlag(FLAGS_api_servers),
                                        .duration = std::chrono::seconds(GetFlag(FLAGS_seconds)),
                                        .dial = dial,
                                        .on_start = Announce,
                                        .stopped = Interrupted}));
  Report report = ReportOn(std::move(result.writes));
  report.insert({{"watch_lag", Seconds(result.watch_lag)},
                 {"progress_reports", result.progress_reports},
                 {"key_lists", result.chores.key_lists},
                 {"pod_lists", result.chores.pod_lists},
                 {"compactions", result.chores.compactions}});
  return report;
}

absl::StatusOr<Report> Send(const Dial& dial) {
  const std::string workload = GetFlag(FLAGS_workload);
  if (workload == "fill-nodes") return FillNodes(dial);
  if (workload == "list-nodes") return ListNodes(dial);
  if (workload == "nodes") return SendNodes(dial);
  return SendPlain(dial);
}

absl::Status Main() {
  for (const absl::Flag<uint64_t>* flag :
       {&FLAGS_requests, &FLAGS_callers, &FLAGS_connections, &FLAGS_keys, &FLAGS_watchers,
        &FLAGS_nodes, &FLAGS_api_servers, &FLAGS_percent, &FLAGS_seconds,
        &FLAGS_compaction_seconds}) {
    if (GetFlag(*flag) > 0) continue;
    return absl::InvalidArgumentError(fmt::format(
        "--{} must be 1 or more", StdView(absl::GetFlagReflectionHandle(*flag).Name())));
  }
  std::unique_ptr<net::TlsContext> tls;
  if (const std::string ca_file = GetFlag(FLAGS_cacert); !ca_file.empty()) {
    QUORATE_ASSIGN_OR_RETURN(tls,
                             net::TlsContext::Load({.ca_file = ca_file, .http2_client = true}));
  }
  const std::clock_t cpu_at_start = std::clock();
  const Stopwatch::time_point start = Stopwatch::now();
  QUORATE_ASSIGN_OR_RETURN(const Report report, Send(std::bind_front(DialAll, tls.get())));
  fmt::print(R"({{"seconds": {}, "cpu_seconds": {})", Seconds(Stopwatch::now() - start),
             static_cast<double>(std::clock() - cpu_at_start) / CLOCKS_PER_SEC);
  for (const auto& [name, value] : report) fmt::print(R"(, "{}": {})", name, value);
  fmt::print("}}\n");
  return absl::OkStatus();
}

}  // namespace
}  // namespace quorate::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = quorate::bench::Main();
  if (status.ok()) return 0;
  fmt::print(stderr, "quorate-load: {}\n", quorate::Message(status));
  return absl::IsUnavailable(status) ? 2 : 1;
}
