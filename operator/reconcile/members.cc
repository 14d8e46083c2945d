#include "operator/reconcile/members.h"

#include "member/common/base/log.h"
#include "member/common/client/auth_methods.h"
#include "member/common/client/methods.h"

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;

constexpr Duration kInspectDeadline = 2s;
constexpr Duration kHintInterval = 1s;

// Empty if the member has no pod that could be running.
std::string AddressOf(const View& view, const model::Member& member) {
  const model::Pod* pod = model::Find(view.observed.pods, member.name);
  if (pod == nullptr) pod = model::Find(view.observed.inactive.pods, member.name);
  const bool gone = member.phase == model::MemberPhase::kRemoved && !member.unexamined;
  if (pod == nullptr || pod->finished || gone) return "";
  return view.pod_addresses.at(member.name);
}

}  // namespace

Members::Members(client::Dispatcher& dispatcher, const Clock& clock,
                 std::function<void()> on_return)
    : clock_(clock), survey_(dispatcher, kInspectDeadline, std::move(on_return)) {}

void Members::RenewCredentials(const access::Secrets& secrets) {
  const access::RotationState& peers = secrets.ca_secrets().Of(model::TrustRoot::kPeerCa);
  if (peers.Roots() == credentials_.ca && peers.current.pair.certificate == signer_) return;
  const absl::StatusOr<pki::KeyPair> own = secrets.ForOperator();
  // If the authority's Secret is lost, the certificate from before still lets us report.
  if (!own.ok()) return;
  credentials_ = {peers.Roots(), own->certificate, own->key};
  signer_ = peers.current.pair.certificate;
}

model::ByName<model::Report> Members::Inspect(const View& view) {
  const model::Cluster& cluster = view.observed.cluster;
  const model::Addresses addresses(cluster, *view.observed.state);
  model::ByName<client::Endpoint> endpoints;
  for (const model::Member& member : AllMembers(*view.observed.state)) {
    const std::string address = AddressOf(view, member);
    if (address.empty()) continue;
    endpoints[member.name] = {address, model::kAdminPort, addresses.MemberHost(member.name)};
  }
  if (view.secrets) RenewCredentials(*view.secrets);
  if (credentials_.ca.empty()) endpoints.clear();

  model::ByName<model::Report> reports;
  const model::ByName<bool> before = std::exchange(answered_, {});
  for (const auto& [name, answer] : survey_.Inspect(endpoints, credentials_)) {
    answered_[name] = answer.ok();
    if (answer.ok()) {
      reports[name] = model::ReadReport(*answer);
    } else if (!before.contains(name) || before.at(name)) {
      LogInfo("member does not answer cluster={}/{} member={} cause={}", cluster.ns, cluster.name,
              name, Message(answer.status()));
    }
  }
  return reports;
}

void Members::HintAddresses(const View& view, bool unsettled) {
  admin::v1::HintAddressesRequest request;
  for (const model::Member& member : view.observed.state->members) {
    const std::string address = AddressOf(view, member);
    if (address.empty()) continue;
    auto* hint = request.add_hints();
    hint->set_member_id(Raw(member.id));
    hint->set_address(address);
  }
  std::string news = request.SerializeAsString();
  for (const auto& [name, report] : view.observed.reports) {
    news += fmt::format("{}:{};", name, Raw(report.state));
  }
  const Instant now = clock_.Now();
  if (news == hinted_ && !(unsettled && now - hinted_at_ >= kHintInterval)) return;
  hinted_ = news;
  hinted_at_ = now;
  for (const auto& [name, report] : view.observed.reports) {
    survey_.ConnectionTo(name)->Start(client::kHintAddresses, request, kInspectDeadline,
                                      [](const auto&) {});
  }
}

absl::StatusOr<const client::Connection*> Members::ConnectionTo(const std::string& member) const {
  const client::Connection* connection = survey_.ConnectionTo(member);
  if (connection == nullptr) return absl::UnavailableError(member + " has no address");
  return connection;
}

admin::v1::FoundRequest FoundingRequest(const View& view, const model::ConfigMember& seed_member) {
  return RequestToFound(view.observed, seed_member, view.secrets->RootPassword());
}

absl::Status Members::BootstrapSeed(const View& view, const model::ConfigMember& seed_member) {
  return Call(seed_member.name, client::kFound, FoundingRequest(view, seed_member)).status();
}

absl::Status Members::Join(const View& view, const model::ConfigMember& learner) {
  return Call(learner.name, client::kJoin, RequestToJoin(view.observed, learner)).status();
}

absl::Status Members::Change(const View& view, const model::ChangeMembership& step) {
  return ResultOf(
      Call(step.leader, client::kChangeMembership, RequestToChange(view.observed, step.change)));
}

absl::Status Members::ClearAlarm(const model::ClearAlarm& step) {
  etcdserverpb::AlarmRequest request;
  request.set_action(etcdserverpb::AlarmRequest::DEACTIVATE);
  request.set_alarm(step.alarm == model::AlarmType::kNoSpace ? etcdserverpb::NOSPACE
                                                             : etcdserverpb::CORRUPT);
  request.set_memberid(Raw(step.member));
  return Call(step.leader, client::kAlarm, request).status();
}

absl::Status Members::MoveLeader(const model::MoveLeader& step) {
  etcdserverpb::MoveLeaderRequest request;
  request.set_targetid(Raw(step.target.id));
  return Call(step.leader, client::kMoveLeader, request).status();
}

absl::StatusOr<admin::v1::ListAccessResponse> Members::ListAccess(const std::string& leader) {
  // Every pass asks, so a leader that has just died must not hold one up for long.
  return survey_.ConnectionTo(leader)->Call(client::kListAccess, {}, kInspectDeadline);
}

}  // namespace quorate::reconcile
