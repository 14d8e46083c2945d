#include "operator/plugin/inspector.h"

#include <future>
#include <optional>

#include "member/common/base/check.h"
#include "member/common/client/methods.h"
#include "operator/model/names.h"
#include "operator/pki/pki.h"
#include "operator/plugin/health.h"
#include "operator/plugin/tunnel.h"
#include "operator/render/pod.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// Each retry starts a kubectl process.
constexpr Duration kPauseAfterFailure = std::chrono::seconds(3);

// For a pod whose node seems to be down.
constexpr Duration kBriefTimeout = std::chrono::seconds(1);

// When a node falls silent, Kubernetes turns only Ready off, and gives no reason.
bool IsOnSilentNode(const Json& pod) {
  const Json ready = resources::ConditionOf(pod, "Ready");
  return TextAt(ready, "/status") == "False" && TextAt(ready, "/reason").empty() &&
         resources::IsTrue(pod, "ContainersReady");
}

// OK unless the pod's status shows that no member runs in it.
absl::Status CheckRunning(const Json& pod) {
  for (const Json& container : At(pod, "/status/containerStatuses")) {
    const std::string reason = TextAt(container, "/state/waiting/reason");
    if (TextAt(container, "/name") == "quorate" && !reason.empty()) {
      return absl::UnavailableError("its container is waiting: " + reason);
    }
  }
  const std::string phase = TextAt(pod, "/status/phase");
  if (phase == "Running") return absl::OkStatus();
  const std::string why = TextAt(resources::ConditionOf(pod, "PodScheduled"), "/message");
  return absl::UnavailableError(
      fmt::format("its pod is {}{}", phase, why.empty() ? "" : ": " + why));
}

}  // namespace

// The tunnel and connection to one member. An inspection runs each of the four steps on all members
// before the next step. So the waits overlap, and the responses describe the same moment.
class Inspector::MemberLink {
 public:
  MemberLink(Inspector& owner, std::string member) : owner_(owner), member_(std::move(member)) {}

  const client::Connection* ConnectionIfTo(const std::string& member) const {
    return member == member_ && connection_ ? &*connection_ : nullptr;
  }

  void set_timeout(Duration timeout) { timeout_ = timeout; }

  void Open() {
    if (tunnel_ || SystemClock().Now() < retry_at_) return;
    if (const absl::Status opened = OpenTunnel(); !opened.ok()) Fail(opened);
  }

  void Connect() {
    if (!tunnel_ || connection_) return;
    absl::StatusOr<client::Endpoint> endpoint =
        tunnel_->LocalEndpoint(last_error_.ok() ? open_by_ : Instant(), owner_.session_.stop);
    if (absl::IsDeadlineExceeded(endpoint.status()) && SystemClock().Now() < open_by_) return;
    if (!endpoint.ok()) return Fail(endpoint.status());
    endpoint->name = server_name_;
    connection_.emplace(owner_.dispatcher_, *endpoint, credentials_);
  }

  void SendRequest() {
    if (!connection_ || reply_.valid()) return;
    reply_ = connection_->Start(client::kInspect, {}, timeout_);
  }

  InspectResult AwaitResponse() {
    if (!reply_.valid()) return last_error_;
    while (reply_.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
      if (owner_.session_.stop.stop_requested()) return absl::CancelledError("stopping");
      if (!last_error_.ok()) return last_error_;
    }
    InspectResult reply = reply_.get();
    if (reply.ok()) {
      last_error_ = absl::OkStatus();
      return reply;
    }
    Fail(absl::UnavailableError(
        fmt::format("no answer through the port-forward to its pod: {}", Message(reply.status()))));
    return last_error_;
  }

 private:
  absl::Status OpenTunnel() {
    const std::string name = model::MemberSecretName(member_);
    QUORATE_ASSIGN_OR_RETURN(render::SecretData secret, owner_.session_.Secret(name));
    credentials_ = {.ca = secret[render::kPeerCaFile],
                    .certificate = secret[render::kPeerCertificateFile],
                    .key = secret[render::kPeerKeyFile]};
    const absl::StatusOr<pki::CertificateInfo> info = pki::Describe(credentials_.certificate);
    if (!info.ok() || info->dns_names.empty()) {
      return absl::FailedPreconditionError(fmt::format("Secret {} has no peer certificate", name));
    }
    server_name_ = info->dns_names.front();
    QUORATE_ASSIGN_OR_RETURN(tunnel_, Tunnel::Open(owner_.session_, member_, model::kAdminPort));
    open_by_ = SystemClock().Now() + timeout_;
    return absl::OkStatus();
  }

  // A tunnel can die silently, and certificates change, so the next attempt starts from the
  // beginning.
  void Fail(absl::Status cause) {
    last_error_ = std::move(cause);
    connection_.reset();
    tunnel_.reset();
    retry_at_ = SystemClock().Now() + kPauseAfterFailure;
  }

  Inspector& owner_;
  const std::string member_;
  Duration timeout_{};
  client::Credentials credentials_;
  std::string server_name_;
  std::optional<Tunnel> tunnel_;
  Instant open_by_;
  std::optional<client::Connection> connection_;
  std::future<InspectResult> reply_;
  absl::Status last_error_;  // Kept until the member responds again.
  Instant retry_at_;
};

Inspector::Inspector(const Session& session, Duration timeout)
    : session_(session), timeout_(timeout) {}

Inspector::~Inspector() = default;

absl::StatusOr<Inspection> Inspector::Inspect() {
  Inspection inspection;
  QUORATE_ASSIGN_OR_RETURN(inspection.resource, session_.Resource());
  const auto or_warn = [&](const absl::StatusOr<Json>& objects) {
    if (!objects.ok()) inspection.warnings.emplace_back(Message(objects.status()));
    return objects.value_or(Json());
  };
  inspection.operations = or_warn(session_.Attached(resources::kOperation));
  const absl::StatusOr<Json> pods = session_.ClusterObjects(kube::kPod);
  for (const Json& member : At(inspection.resource, "/status/members")) {
    inspection.members[TextAt(member, "/name")] = {
        TextAt(member, "/node"),
        absl::UnavailableError(pods.ok() ? "it has no pod" : "its pod cannot be read")};
  }
  AskMembers(or_warn(pods), inspection);
  if (session_.stop.stop_requested()) return absl::CancelledError("");
  inspection.time = Now();
  return inspection;
}

const client::Connection& Inspector::ConnectionTo(const std::string& member) const {
  const client::Connection* found = nullptr;
  for (const auto& [uid, link] : links_) {
    if (found == nullptr) found = link->ConnectionIfTo(member);
  }
  QUORATE_CHECK(found != nullptr, "calling a member that has not responded: member={}", member);
  return *found;
}

void Inspector::AskMembers(const Json& pods, Inspection& inspection) {
  std::map<std::string, std::unique_ptr<MemberLink>> earlier = std::exchange(links_, {});
  std::map<std::string, MemberLink*> asked;
  for (const Json& pod : pods) {
    const std::string name = kube::KeyOf(pod).name;
    if (model::MemberNumber(session_.cluster, name) == 0) continue;
    // A former member's pod lingers for as long as its node is down.
    if (resources::IsTerminating(pod) && !inspection.members.contains(name)) continue;
    inspection.members[name].node = TextAt(pod, "/spec/nodeName");
    if (const absl::Status running = CheckRunning(pod); !running.ok()) {
      inspection.members[name].response = running;
      continue;
    }
    std::unique_ptr<MemberLink>& link = links_[kube::UidOf(pod)];
    link = std::move(earlier[kube::UidOf(pod)]);
    if (link == nullptr) link = std::make_unique<MemberLink>(*this, name);
    link->set_timeout(IsOnSilentNode(pod) ? std::min(timeout_, kBriefTimeout) : timeout_);
    asked[name] = link.get();
  }
  for (const auto& [name, link] : asked) link->Open();
  for (const auto& [name, link] : asked) link->Connect();
  for (const auto& [name, link] : asked) link->SendRequest();
  for (const auto& [name, link] : asked) inspection.members[name].response = link->AwaitResponse();
}

absl::StatusOr<std::string> NewestServing(const Session& session, const Inspection& inspection) {
  // A member from before a recovery may still serve, and have a longer log.
  const std::string cluster_id = HealthOf(inspection).cluster_id;
  std::string newest;
  std::string cause = inspection.warnings.empty() ? "" : inspection.warnings.back();
  uint64_t most = 0;
  for (const auto& [name, member] : inspection.members) {
    const InspectResult& view = member.response;
    if (!view.ok()) {
      if (cause.empty()) cause = fmt::format("{}: {}", name, Message(view.status()));
    } else if (view->state() == admin::v1::InspectResponse::SERVING &&
               model::Hex(view->cluster_id()) == cluster_id && view->applied_index() > most) {
      newest = name;
      most = view->applied_index();
    }
  }
  if (!newest.empty()) return newest;
  return absl::UnavailableError(fmt::format(
      "no member of {0} serves{2}; see more with: kubectl quorate status {0} -n {1}",
      session.cluster.name, session.cluster.ns, cause.empty() ? "" : " (" + cause + ")"));
}

}  // namespace quorate::plugin
