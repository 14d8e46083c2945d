#include "member/service/probes.h"

#include <algorithm>
#include <vector>

#include "member/common/base/errors.h"
#include "member/common/metrics/process.h"
#include "member/common/rpc/http_response.h"
#include "member/common/rpc/probes.h"
#include "member/replica/replica.h"
#include "member/service/metrics/member_metrics.h"

namespace quorate::service {
namespace {

using State = host::Host::State;

constexpr std::string_view kLinearizableRead = "linearizable_read";

std::string UnhealthyReason(const absl::Status& result) {
  if (result.ok()) return "";
  return result == errors::NoLeader() ? "RAFT NO LEADER"
                                      : fmt::format("RANGE ERROR:{}", Message(result));
}

}  // namespace

void Probes::Serve(const std::shared_ptr<net::Exchange>& exchange) const {
  const std::string_view path = exchange->method() == "GET" ? exchange->path() : "";
  if (exchange->path() == "/metrics") return ServeMetrics(*exchange);
  if (path == "/health") return ServeHealth(exchange);
  if (rpc::ProbeOf(path) == "/readyz") return ServeReadiness(exchange);
  if (rpc::ProbeOf(path) == "/livez") checks_.Add(*exchange, rpc::LivenessChecks());
  rpc::ServeCommonProbes(*exchange);
}

void Probes::ServeMetrics(net::Exchange& exchange) const {
  metrics::Page page;
  if (host_ != nullptr) ReportMember(*host_, page);
  page.Counter("etcd_server_health_success", "Checks of /health that passed.", healthy_responses_);
  page.Counter("etcd_server_health_failures", "Checks of /health that failed.",
               unhealthy_responses_);
  checks_.Report(page);
  if (report_more_) report_more_(page);
  metrics::ReportProcess(page);
  rpc::RespondWithMetrics(exchange, page.Text());
}

void Probes::ReportHealth(net::Exchange& exchange, const std::string& reason) const {
  if (exchange.closed()) return;
  ++(reason.empty() ? healthy_responses_ : unhealthy_responses_);
  if (reason.empty())
    return rpc::Respond(exchange, 200, rpc::kPlainText, R"({"health":"true","reason":""})");
  rpc::Respond(exchange, 503, rpc::kPlainText,
               fmt::format(R"({{"health":"false","reason":{}}})", rpc::JsonString(reason)) + "\n");
}

void Probes::ServeHealth(const std::shared_ptr<net::Exchange>& exchange) const {
  for (const etcdserverpb::AlarmType type : {etcdserverpb::NOSPACE, etcdserverpb::CORRUPT}) {
    const std::string& name = etcdserverpb::AlarmType_Name(type);
    if (HasAlarm(type) && !rpc::HasParameter(*exchange, "exclude", name))
      return ReportHealth(*exchange, "ALARM " + name);
  }
  if (rpc::HasParameter(*exchange, "serializable", "true")) {
    return ReportHealth(*exchange, UnhealthyReason(CheckServing()));
  }
  CheckQuorum([this, exchange](const absl::Status& result) {
    ReportHealth(*exchange, UnhealthyReason(result));
  });
}

void Probes::ServeReadiness(const std::shared_ptr<net::Exchange>& exchange) const {
  const auto report = [this, exchange](const absl::Status& quorum) {
    const std::vector<rpc::ProbeCheck> checks = {{"data_corruption", CheckIntact()},
                                                 {"serializable_read", CheckServing()},
                                                 {kLinearizableRead, quorum},
                                                 {"non_learner", CheckVoter()}};
    checks_.Add(*exchange, checks);
    rpc::RespondWithChecks(*exchange, checks);
  };
  if (!rpc::IsCheckRequested(*exchange, kLinearizableRead)) return report(absl::OkStatus());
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
  executor_.After(timeout_, [done] { done(errors::TimedOut()); });
}

}  // namespace quorate::service
