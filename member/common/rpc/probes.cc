#include "member/common/rpc/probes.h"

#include <fmt/core.h>

#include <algorithm>

#include "member/common/base/status.h"
#include "member/common/base/version.h"
#include "member/common/rpc/http_response.h"

namespace quorate::rpc {
namespace {

void RespondWithVersion(net::Exchange& exchange) {
  Respond(exchange, 200, kJson,
          fmt::format(R"({{"etcdserver":"{0}","etcdcluster":"{1}","storage":"{1}"}})",
                      kEtcdServerVersion, kEtcdClusterVersion));
}

}  // namespace

void ServeCommonProbes(net::Exchange& exchange) {
  const std::string_view path = exchange.path();
  const std::string_view probe = ProbeOf(path);
  const bool is_probe = path == "/health" || path == "/version" || path == "/metrics" ||
                        probe == "/livez" || probe == "/readyz";
  if (is_probe && exchange.method() != "GET") {
    return exchange.Respond(405, {{"allow", "GET"}, {"content-type", kPlainText}},
                            "Method Not Allowed\n", {});
  }
  if (path == "/version") return RespondWithVersion(exchange);
  if (probe != "/livez") return RespondNotFound(exchange);
  RespondWithChecks(exchange, LivenessChecks());
}

// The check has etcd's name, for probes that select or exclude it.
std::vector<ProbeCheck> LivenessChecks() { return {{"serializable_read", absl::OkStatus()}}; }

std::string_view ProbeOf(std::string_view path) { return path.substr(0, path.find('/', 1)); }

bool HasParameter(const net::Exchange& exchange, std::string_view name, std::string_view value) {
  const std::vector<std::string> values = exchange.Parameters(name);
  return std::ranges::find(values, value) != values.end();
}

bool IsCheckRequested(const net::Exchange& exchange, std::string_view check) {
  const std::string_view rest = exchange.path().substr(ProbeOf(exchange.path()).size());
  if (!rest.empty()) return rest.substr(1) == check;
  return !HasParameter(exchange, "exclude", check);
}

void RespondWithChecks(net::Exchange& exchange, const std::vector<ProbeCheck>& checks) {
  std::string lines;
  bool passed = true;
  for (const auto& [name, result] : checks) {
    if (!IsCheckRequested(exchange, name)) continue;
    passed = passed && result.ok();
    lines += result.ok() ? fmt::format("[+]{} ok\n", name)
                         : fmt::format("[-]{} failed: {}\n", name, Message(result));
  }
  if (lines.empty() && exchange.path() != ProbeOf(exchange.path()))
    return RespondNotFound(exchange);
  if (!passed) return Respond(exchange, 503, kPlainText, std::move(lines));
  Respond(exchange, 200, kPlainText,
          (exchange.Parameters("verbose").empty() ? "" : lines) + "ok\n");
}

}  // namespace quorate::rpc
