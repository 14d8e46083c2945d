#include "member/common/rpc/probes.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "member/common/base/status.h"
#include "member/common/base/version_json.h"
#include "member/common/metrics/page.h"
#include "member/common/rpc/gzip.h"
#include "member/common/rpc/http_redirect.h"
#include "member/common/rpc/http_response.h"

namespace quorate::rpc {
namespace {

bool AcceptsGzip(const net::Exchange& exchange) {
  for (const absl::string_view item :
       absl::StrSplit(AbslView(exchange.header("accept-encoding")), ',')) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(item, absl::ByAnyChar("; \t="), absl::SkipEmpty());
    if (words.empty() || words[0] != "gzip") continue;
    double quality = 1;
    return words.size() < 3 || (absl::SimpleAtod(words[2], &quality) && quality > 0);
  }
  return false;
}

// Unless its path has a clean form, which may exist.
void RespondNoSuchPage(net::Exchange& exchange) {
  if (!RedirectUnlessAt(exchange, CleanPath(exchange.raw_path()))) RespondNotFound(exchange);
}

}  // namespace

void ServeCommonProbes(net::Exchange& exchange) {
  constexpr std::string_view kProbePaths[] = {"/health",
                                              "/version",
                                              "/livez",
                                              "/livez/serializable_read",
                                              "/readyz",
                                              "/readyz/data_corruption",
                                              "/readyz/serializable_read",
                                              "/readyz/linearizable_read",
                                              "/readyz/non_learner"};
  const std::string_view path = exchange.path();
  if (exchange.method() != "GET" && std::ranges::count(kProbePaths, path) > 0) {
    return Respond(exchange, 405, kPlainText, "Method Not Allowed\n", {"allow", "GET"});
  }
  if (path == "/version") return Respond(exchange, 200, kJson, VersionJson());
  if (ProbeOf(path) != "/livez") return RespondNoSuchPage(exchange);
  RespondWithChecks(exchange, LivenessChecks());
}

// The check has etcd's name, for probes that select or exclude it.
std::vector<ProbeCheck> LivenessChecks() { return {{"serializable_read", absl::OkStatus()}}; }

void RespondWithMetrics(net::Exchange& exchange, std::string text) {
  constexpr std::string_view kType = metrics::Page::kContentType;
  if (!AcceptsGzip(exchange)) return Respond(exchange, 200, kType, std::move(text));
  Respond(exchange, 200, kType, Gzip(text), {"content-encoding", "gzip"});
}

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
    return RespondNoSuchPage(exchange);
  if (!passed) return Respond(exchange, 503, kPlainText, std::move(lines));
  Respond(exchange, 200, kPlainText,
          (exchange.Parameters("verbose").empty() ? "" : lines) + "ok\n");
}

}  // namespace quorate::rpc
