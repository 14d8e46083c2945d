#include "operator/plugin/inspector.h"

#include <future>
#include <optional>

#include "member/common/client/methods.h"
#include "operator/model/names.h"
#include "operator/pki/pki.h"
#include "operator/plugin/tunnel.h"
#include "operator/render/pod.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// Each new try starts a kubectl.
constexpr Duration kPauseAfterFailure = std::chrono::seconds(3);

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

// The way to one pod. Each of a look's four steps is taken on all lines before the next, so that
// the members wait together and answer for the same moment.
class Inspector::Line {
 public:
  Line(Inspector& owner, std::string member) : owner_(owner), member_(std::move(member)) {}

  void Open() {
    if (tunnel_ || SystemClock().Now() < retry_at_) return;
    if (const absl::Status opened = OpenTunnel(); !opened.ok()) Fail(opened);
  }

  void Connect() {
    if (!tunnel_ || connection_) return;
    absl::StatusOr<client::Endpoint> entrance =
        tunnel_->Entrance(trouble_.ok() ? open_by_ : Instant(), owner_.session_.stop);
    if (absl::IsDeadlineExceeded(entrance.status()) && SystemClock().Now() < open_by_) return;
    if (!entrance.ok()) return Fail(entrance.status());
    entrance->name = certified_name_;
    connection_.emplace(owner_.dispatcher_, *entrance, credentials_);
  }

  void Ask() {
    if (!connection_ || reply_.valid()) return;
    std::promise<Answer> promise;
    reply_ = promise.get_future();
    connection_->Start(client::kInspect, {}, owner_.timeout_,
                       [promise = std::move(promise)](Answer reply) mutable {
                         promise.set_value(std::move(reply));
                       });
  }

  Answer Hear() {
    if (!reply_.valid()) return trouble_;
    while (reply_.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
      if (owner_.session_.stop.stop_requested()) return absl::CancelledError("stopping");
      if (!trouble_.ok()) return trouble_;
    }
    Answer reply = reply_.get();
    if (reply.ok()) {
      trouble_ = absl::OkStatus();
      return reply;
    }
    Fail(absl::UnavailableError(
        fmt::format("no answer through the port-forward to its pod: {}", Message(reply.status()))));
    return trouble_;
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
    certified_name_ = info->dns_names.front();
    QUORATE_ASSIGN_OR_RETURN(tunnel_, Tunnel::Open(owner_.session_, member_, model::kAdminPort));
    open_by_ = SystemClock().Now() + owner_.timeout_;
    return absl::OkStatus();
  }

  // A tunnel can die in silence, and certificates change, so the next try starts afresh.
  void Fail(absl::Status cause) {
    trouble_ = std::move(cause);
    connection_.reset();
    tunnel_.reset();
    retry_at_ = SystemClock().Now() + kPauseAfterFailure;
  }

  Inspector& owner_;
  const std::string member_;
  client::Credentials credentials_;
  std::string certified_name_;
  std::optional<Tunnel> tunnel_;
  Instant open_by_;
  std::optional<client::Connection> connection_;
  std::future<Answer> reply_;
  absl::Status trouble_;  // The last failure, until the member answers again.
  Instant retry_at_;
};

Inspector::Inspector(const Session& session, Duration timeout)
    : session_(session), timeout_(timeout) {}

Inspector::~Inspector() = default;

absl::StatusOr<Sight> Inspector::Look() {
  Sight sight;
  QUORATE_ASSIGN_OR_RETURN(sight.resource, session_.Resource());
  const auto or_warn = [&](const absl::StatusOr<Json>& objects) {
    if (!objects.ok()) sight.warnings.emplace_back(Message(objects.status()));
    return objects.value_or(Json());
  };
  sight.operations = or_warn(session_.Attached(resources::kOperation));
  const absl::StatusOr<Json> pods = session_.Parts(kube::kPod);
  for (const Json& member : At(sight.resource, "/status/members")) {
    sight.members[TextAt(member, "/name")] = {
        TextAt(member, "/node"),
        absl::UnavailableError(pods.ok() ? "it has no pod" : "its pod cannot be read")};
  }
  AskMembers(or_warn(pods), sight);
  if (session_.stop.stop_requested()) return absl::CancelledError("");
  sight.time = Now();
  return sight;
}

void Inspector::AskMembers(const Json& pods, Sight& sight) {
  std::map<std::string, std::unique_ptr<Line>> earlier = std::exchange(lines_, {});
  std::map<std::string, Line*> asked;
  for (const Json& pod : pods) {
    const std::string name = kube::KeyOf(pod).name;
    if (model::MemberNumber(session_.cluster, name) == 0) continue;
    // A former member's pod lingers for as long as its node is down.
    if (resources::IsTerminating(pod) && !sight.members.contains(name)) continue;
    sight.members[name].node = TextAt(pod, "/spec/nodeName");
    if (const absl::Status running = CheckRunning(pod); !running.ok()) {
      sight.members[name].answer = running;
      continue;
    }
    std::unique_ptr<Line>& line = lines_[kube::UidOf(pod)];
    line = std::move(earlier[kube::UidOf(pod)]);
    if (line == nullptr) line = std::make_unique<Line>(*this, name);
    asked[name] = line.get();
  }
  for (const auto& [name, line] : asked) line->Open();
  for (const auto& [name, line] : asked) line->Connect();
  for (const auto& [name, line] : asked) line->Ask();
  for (const auto& [name, line] : asked) sight.members[name].answer = line->Hear();
}

}  // namespace quorate::plugin
