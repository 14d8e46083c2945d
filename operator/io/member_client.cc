#include "operator/io/member_client.h"

#include "member/common/base/log.h"
#include "member/common/client/auth_methods.h"
#include "member/common/client/methods.h"

namespace quorate::io {
namespace {

using namespace std::chrono_literals;

constexpr Duration kInspectDeadline = 2s;
constexpr Duration kHintInterval = 1s;

// Empty if the member has no pod that could be running.
std::string AddressOf(const model::Observed& observed, const PodAddresses& pod_addresses,
                      const model::Member& member) {
  const model::Pod* pod = model::Find(observed.pods, member.name);
  if (pod == nullptr) pod = model::Find(observed.inactive.pods, member.name);
  const bool gone = member.phase == model::MemberPhase::kRemoved && !member.unexamined;
  if (pod == nullptr || pod->finished || gone) return "";
  return pod_addresses.at(member.name);
}

}  // namespace

MemberClient::MemberClient(client::Dispatcher& dispatcher, const Clock& clock,
                           std::function<void()> on_return)
    : clock_(clock), survey_(dispatcher, kInspectDeadline, std::move(on_return)) {}

void MemberClient::RenewCredentials(const access::Secrets& secrets) {
  const access::RotationState& peers = secrets.ca_secrets().Of(model::TrustRoot::kPeerCa);
  if (peers.Roots() == credentials_.ca && peers.current.pair.certificate == signer_) return;
  const absl::StatusOr<pki::KeyPair> own = secrets.ForOperator();
  // If the CA's Secret is lost, the previous certificate still lets the operator inspect the
  // members.
  if (!own.ok()) return;
  credentials_ = {peers.Roots(), own->certificate, own->key};
  signer_ = peers.current.pair.certificate;
}

model::ByName<model::Report> MemberClient::Inspect(const model::Observed& observed,
                                                   const PodAddresses& pod_addresses,
                                                   const access::Secrets* secrets) {
  const model::Cluster& cluster = observed.cluster;
  const model::Addresses addresses(cluster, *observed.state);
  model::ByName<client::Endpoint> endpoints;
  for (const model::Member& member : AllMembers(*observed.state)) {
    const std::string address = AddressOf(observed, pod_addresses, member);
    if (address.empty()) continue;
    endpoints[member.name] = {address, model::kAdminPort, addresses.MemberHost(member.name)};
  }
  if (secrets != nullptr) RenewCredentials(*secrets);
  if (credentials_.ca.empty()) endpoints.clear();

  model::ByName<model::Report> reports;
  const model::ByName<bool> before = std::exchange(reachable_, {});
  for (const auto& [name, response] : survey_.Inspect(endpoints, credentials_)) {
    reachable_[name] = response.ok();
    if (response.ok()) {
      reports[name] = model::ReadReport(*response);
    } else if (!before.contains(name) || before.at(name)) {
      LogInfo("member does not respond cluster={}/{} member={} cause={}", cluster.ns, cluster.name,
              name, Message(response.status()));
    }
  }
  return reports;
}

void MemberClient::HintAddresses(const model::Observed& observed, const PodAddresses& pod_addresses,
                                 bool unsettled) {
  admin::v1::HintAddressesRequest request;
  for (const model::Member& member : observed.state->members) {
    const std::string address = AddressOf(observed, pod_addresses, member);
    if (address.empty()) continue;
    auto* hint = request.add_hints();
    hint->set_member_id(Raw(member.id));
    hint->set_address(address);
  }
  std::string hints = request.SerializeAsString();
  for (const auto& [name, report] : observed.reports) {
    hints += fmt::format("{}:{};", name, Raw(report.state));
  }
  const Instant now = clock_.Now();
  if (hints == last_hints_ && !(unsettled && now - last_hints_at_ >= kHintInterval)) return;
  last_hints_ = hints;
  last_hints_at_ = now;
  for (const auto& [name, report] : observed.reports) {
    survey_.ConnectionTo(name)->Start(client::kHintAddresses, request, kInspectDeadline,
                                      [](const auto&) {});
  }
}

absl::StatusOr<const client::Connection*> MemberClient::ConnectionTo(
    const std::string& member) const {
  const client::Connection* connection = survey_.ConnectionTo(member);
  if (connection == nullptr) return absl::UnavailableError(member + " has no address");
  return connection;
}

absl::StatusOr<admin::v1::ListAccessResponse> MemberClient::ListAccess(const std::string& leader) {
  // Every pass makes this call, so a leader that has just died must not block the pass for long.
  return survey_.ConnectionTo(leader)->Call(client::kListAccess, {}, kInspectDeadline);
}

}  // namespace quorate::io
