#include "operator/reconcile/members.h"

#include "member/base/log.h"
#include "member/client/auth_methods.h"
#include "member/client/methods.h"

namespace quorate::reconcile {
namespace {

using namespace std::chrono_literals;

constexpr Duration kInspectDeadline = 2s;
constexpr Duration kCallDeadline = 5s;
constexpr Duration kHintInterval = 1s;

// Empty if the member has no pod that could be running.
std::string AddressOf(const View& view, const model::Member& member) {
  const model::Pod* pod = model::Find(view.observed.pods, member.name);
  if (pod == nullptr) pod = model::Find(view.observed.aside.pods, member.name);
  if (pod == nullptr || pod->finished || member.standing == model::Standing::kRemoved) return "";
  return view.pod_addresses.at(member.name);
}

}  // namespace

Members::Members(client::Dispatcher& dispatcher, const Clock& clock,
                 std::function<void()> on_return)
    : clock_(clock), survey_(dispatcher, kInspectDeadline, std::move(on_return)) {}

void Members::RenewCredentials(const access::Secrets& secrets) {
  const access::Lineage& peers = secrets.authorities().Of(model::Anchor::kPeerAuthority);
  if (peers.Roots() == credentials_.authority && peers.current.pair.certificate == signer_) return;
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
  for (const model::Member& member : Everyone(*view.observed.state)) {
    const std::string address = AddressOf(view, member);
    if (address.empty()) continue;
    endpoints[member.name] = {address, model::kAdminPort, addresses.MemberHost(member.name)};
  }
  if (view.secrets) RenewCredentials(*view.secrets);
  if (credentials_.authority.empty()) endpoints.clear();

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

template <typename Request, typename Response>
absl::StatusOr<Response> Members::Call(const std::string& member,
                                       client::Method<Request, Response> method,
                                       const Request& request) {
  QUORATE_ASSIGN_OR_RETURN(const client::Connection* connection, ConnectionTo(member));
  return connection->Call(method, request, kCallDeadline);
}

admin::v1::FoundRequest FoundingRequest(const View& view, const model::Seat& founder) {
  return RequestToFound(view.observed, founder, view.secrets->RootPassword());
}

absl::Status Members::Found(const View& view, const model::Seat& founder) {
  return Call(founder.name, client::kFound, FoundingRequest(view, founder)).status();
}

absl::Status Members::Join(const View& view, const model::Seat& learner) {
  return Call(learner.name, client::kJoin, RequestToJoin(view.observed, learner)).status();
}

absl::Status Members::Change(const View& view, const model::ChangeMembership& step) {
  return ResultOf(
      Call(step.leader, client::kChangeMembership, RequestToChange(view.observed, step.change)));
}

absl::Status Members::ClearAlarm(const model::ClearAlarm& step) {
  etcdserverpb::AlarmRequest request;
  request.set_action(etcdserverpb::AlarmRequest::DEACTIVATE);
  request.set_alarm(step.alarm == model::Alarm::kNoSpace ? etcdserverpb::NOSPACE
                                                         : etcdserverpb::CORRUPT);
  request.set_memberid(Raw(step.member));
  return Call(step.leader, client::kAlarm, request).status();
}

absl::Status Members::MoveLeader(const model::MoveLeader& step) {
  etcdserverpb::MoveLeaderRequest request;
  request.set_targetid(Raw(step.successor.id));
  return Call(step.leader, client::kMoveLeader, request).status();
}

absl::StatusOr<admin::v1::ListAccessResponse> Members::ListAccess(const std::string& leader) {
  // Every pass asks, so a leader that has just died must not hold one up for long.
  return survey_.ConnectionTo(leader)->Call(client::kListAccess, {}, kInspectDeadline);
}

absl::Status Members::Change(const View& view, const model::ChangeAccounts& step) {
  using enum model::ChangeAccounts::Verb;
  const auto call = [&]<typename Request, typename Response>(
                        client::Method<Request, Response> method, const auto& fill) {
    Request request;
    fill(request);
    return Call(step.leader, method, request).status();
  };
  const auto nothing = [](auto&) {};
  const auto login = [&](auto& request) {
    request.set_name(step.user);
    request.set_password(view.secrets->PasswordOf(step.user));
  };
  switch (step.verb) {
    case kAddUser:
      return call(client::kUserAdd, login);
    case kSetPassword:
      return call(client::kUserChangePassword, login);
    case kDeleteUser:
      return call(client::kUserDelete, [&](auto& request) { request.set_name(step.user); });
    case kGrantRole:
      return call(client::kUserGrantRole, [&](auto& request) {
        request.set_user(step.user);
        request.set_role(step.role);
      });
    case kRevokeRole:
      return call(client::kUserRevokeRole, [&](auto& request) {
        request.set_name(step.user);
        request.set_role(step.role);
      });
    case kAddRole:
      return call(client::kRoleAdd, [&](auto& request) { request.set_name(step.role); });
    case kDeleteRole:
      return call(client::kRoleDelete, [&](auto& request) { request.set_role(step.role); });
    case kGrantKeys:
      return call(client::kRoleGrantPermission, [&](auto& request) {
        request.set_name(step.role);
        request.mutable_perm()->set_key(step.keys.key);
        request.mutable_perm()->set_range_end(step.keys.end);
        request.mutable_perm()->set_permtype(static_cast<authpb::Permission::Type>(step.rights));
      });
    case kRevokeKeys:
      return call(client::kRoleRevokePermission, [&](auto& request) {
        request.set_role(step.role);
        request.set_key(step.keys.key);
        request.set_range_end(step.keys.end);
      });
    case kEnableAuth:
      return call(client::kAuthEnable, nothing);
    case kDisableAuth:
      break;
  }
  return call(client::kAuthDisable, nothing);
}

}  // namespace quorate::reconcile
