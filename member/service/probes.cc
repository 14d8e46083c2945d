#include "member/service/probes.h"

#include <algorithm>
#include <vector>

#include "member/common/base/errors.h"
#include "member/common/base/version.h"
#include "member/common/metrics/process.h"
#include "member/replica/replica.h"
#include "member/service/metrics.h"
#include "member/service/respond.h"

namespace quorate::service {
namespace {

using State = host::Host::State;

constexpr std::string_view kLinearizableRead = "linearizable_read";

struct Check {
  std::string_view name;
  absl::Status verdict;
};

bool Contains(const std::vector<std::string>& values, std::string_view value) {
  return std::ranges::find(values, value) != values.end();
}

// "/readyz" of "/readyz/non_learner".
std::string_view Probe(std::string_view path) { return path.substr(0, path.find('/', 1)); }

bool IsAskedFor(const net::Exchange& exchange, std::string_view check) {
  const std::string_view rest = exchange.path().substr(Probe(exchange.path()).size());
  if (!rest.empty()) return rest.substr(1) == check;
  return !Contains(exchange.Parameters("exclude"), check);
}

void ReportChecks(net::Exchange& exchange, const std::vector<Check>& checks) {
  std::string lines;
  bool passed = true;
  for (const auto& [name, verdict] : checks) {
    if (!IsAskedFor(exchange, name)) continue;
    passed = passed && verdict.ok();
    lines += verdict.ok() ? fmt::format("[+]{} ok\n", name)
                          : fmt::format("[-]{} failed: {}\n", name, Message(verdict));
  }
  if (lines.empty() && exchange.path() != Probe(exchange.path())) return RespondNotFound(exchange);
  if (!passed) return Respond(exchange, 503, kPlainText, std::move(lines));
  Respond(exchange, 200, kPlainText,
          (exchange.Parameters("verbose").empty() ? "" : lines) + "ok\n");
}

std::string HealthFault(const absl::Status& verdict) {
  if (verdict.ok()) return "";
  return verdict == errors::NoLeader() ? "RAFT NO LEADER"
                                       : fmt::format("RANGE ERROR:{}", Message(verdict));
}

void ReportVersion(net::Exchange& exchange) {
  Respond(exchange, 200, kJson,
          fmt::format(R"({{"etcdserver":"{0}","etcdcluster":"{1}","storage":"{1}"}})",
                      kEtcdServerVersion, kEtcdClusterVersion));
}

}  // namespace

void Probes::Serve(const std::shared_ptr<net::Exchange>& exchange) const {
  const std::string_view path = exchange->path();
  const std::string_view probe = Probe(path);
  if (path != "/health" && path != "/version" && path != "/metrics" && probe != "/livez" &&
      probe != "/readyz") {
    return RespondNotFound(*exchange);
  }
  if (exchange->method() != "GET") {
    return exchange->Respond(405, {{"allow", "GET"}, {"content-type", kPlainText}},
                             "Method Not Allowed\n", {});
  }
  if (path == "/version") return ReportVersion(*exchange);
  if (path == "/metrics") return ServeMetrics(*exchange);
  if (path == "/health") return ServeHealth(exchange);
  // The check has etcd's name, for probes that ask for it or exclude it.
  if (probe == "/livez") return ReportChecks(*exchange, {{"serializable_read", absl::OkStatus()}});
  ServeReadiness(exchange);
}

void Probes::ServeMetrics(net::Exchange& exchange) const {
  metrics::Page page;
  if (host_ != nullptr) ReportMember(*host_, page);
  page.Counter("etcd_server_health_success", "Checks of /health that passed.", healthy_answers_);
  page.Counter("etcd_server_health_failures", "Checks of /health that failed.", unhealthy_answers_);
  if (report_more_) report_more_(page);
  metrics::ReportProcess(page);
  Respond(exchange, 200, metrics::Page::kContentType, page.Text());
}

void Probes::ReportHealth(net::Exchange& exchange, const std::string& fault) const {
  if (exchange.closed()) return;
  ++(fault.empty() ? healthy_answers_ : unhealthy_answers_);
  if (fault.empty()) return Respond(exchange, 200, kPlainText, R"({"health":"true","reason":""})");
  Respond(exchange, 503, kPlainText,
          fmt::format(R"({{"health":"false","reason":{}}})", JsonString(fault)) + "\n");
}

void Probes::ServeHealth(const std::shared_ptr<net::Exchange>& exchange) const {
  for (const etcdserverpb::AlarmType type : {etcdserverpb::NOSPACE, etcdserverpb::CORRUPT}) {
    const std::string& name = etcdserverpb::AlarmType_Name(type);
    if (HasAlarm(type) && !Contains(exchange->Parameters("exclude"), name))
      return ReportHealth(*exchange, "ALARM " + name);
  }
  if (Contains(exchange->Parameters("serializable"), "true")) {
    return ReportHealth(*exchange, HealthFault(CheckServing()));
  }
  CheckQuorum([this, exchange](const absl::Status& verdict) {
    ReportHealth(*exchange, HealthFault(verdict));
  });
}

void Probes::ServeReadiness(const std::shared_ptr<net::Exchange>& exchange) const {
  const auto report = [this, exchange](const absl::Status& quorum) {
    ReportChecks(*exchange, {{"data_corruption", CheckIntact()},
                             {"serializable_read", CheckServing()},
                             {kLinearizableRead, quorum},
                             {"non_learner", CheckVoter()}});
  };
  if (!IsAskedFor(*exchange, kLinearizableRead)) return report(absl::OkStatus());
  CheckQuorum(report);
}

bool Probes::HasAlarm(etcdserverpb::AlarmType type) const {
  if (host_ == nullptr) return false;
  const absl::StatusOr<replica::Replica*> replica = host_->replica();
  return replica.ok() && (*replica)->store().alarms().Has(type);
}

absl::Status Probes::CheckServing() const {
  if (host_ == nullptr) return absl::UnavailableError("the data directory is being opened");
  const State state = host_->state();
  if (host_->stalled()) return absl::UnavailableError("a write to the member's disk hangs");
  if (state == State::kServing) return absl::OkStatus();
  if (state == State::kBlank) return absl::UnavailableError("the member belongs to no cluster yet");
  if (state == State::kStarting) return absl::UnavailableError("the member has not caught up yet");
  return absl::UnavailableError(host_->reason());
}

absl::Status Probes::CheckIntact() const {
  if (HasAlarm(etcdserverpb::CORRUPT)) return absl::DataLossError("alarm activated: CORRUPT");
  if (host_ == nullptr) return absl::OkStatus();
  const bool lost = host_->state() == State::kDamaged || host_->state() == State::kDiverged;
  return lost ? absl::DataLossError(host_->reason()) : absl::OkStatus();
}

absl::Status Probes::CheckVoter() const {
  if (host_ == nullptr || !host_->is_learner()) return absl::OkStatus();
  return absl::FailedPreconditionError("not supported for learner");
}

void Probes::CheckQuorum(const std::function<void(absl::Status)>& done) const {
  if (host_ != nullptr && host_->stalled()) return done(CheckServing());
  if (host_ == nullptr || host_->leader() == MemberId{}) return done(errors::NoLeader());
  if (const absl::Status serving = CheckServing(); !serving.ok()) return done(serving);
  host_->CheckQuorum(done);
  executor_.After(patience_, [done] { done(errors::TimedOut()); });
}

}  // namespace quorate::service
