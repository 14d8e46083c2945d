#include "tests/simulation/owner.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "operator/model/names.h"
#include "operator/plan/lifecycle/requests.h"

namespace quorate::simulation {
namespace {

// How long the owner gives a policy, or an earlier request, to recover the cluster.
constexpr Duration kTimeToRecover = seconds(20);

}  // namespace

void Owner::Start() {
  context_.Repeat(milliseconds(100), [this] {
    DropFinishedRequests();
    LabelStrayPvcs();
    RecoverIfNeeded();
  });
}

// The operator no longer observes a request whose status shows an outcome, or shows that it had
// begun before the state was lost.
void Owner::DropFinishedRequests() {
  model::Observed& kube = platform_.kubernetes().kube;
  std::erase_if(kube.requests, [&](const model::Request& request) {
    const model::RequestRecord* taken =
        kube.state ? plan::FindRequestRecord(*kube.state, request.uid) : nullptr;
    if (taken == nullptr) return running_.contains(request.uid);
    running_.insert(request.uid);
    if (taken->outcome == model::Outcome::kRunning) return false;
    context_.Trace("request ended:", fmt::format("{} {}", request.name, taken->message));
    return true;
  });
}

// A late call can create the PVC of a restore's seed member after the state was lost. The operator
// cannot know that PVC, and asks a person to label it.
void Owner::LabelStrayPvcs() {
  if (!faults_ended_ || !absl::StrContains(leading_.status().waiting_for, model::kRetiredLabel))
    return;
  model::Observed& kube = platform_.kubernetes().kube;
  for (auto& [name, pvc] : kube.pvcs) {
    if (pvc.retired || !kube.state || pvc.cluster_id == kube.state->cluster_id) continue;
    if (!absl::StrContains(leading_.status().waiting_for, name + " ")) continue;
    pvc.retired = true;
    context_.Count("recovery: stray PVCs that the owner labelled");
  }
}

bool Owner::IsQuorumLossExplained() const {
  if (generations_.current().quorum_destroyed) return true;
  const auto retired = [this](const api::Member& member) {
    return platform_.WasRetired(MemberId{member.id()});
  };
  return faults_ended_ && (losses_.quorum_at_risk() || losses_.HasLastingDoubt() ||
                           std::ranges::any_of(context_.Configuration().members(), retired));
}

void Owner::RecoverIfNeeded() {
  const std::optional<model::State>& state = platform_.kubernetes().kube.state;
  if (!state || !IsQuorumLossExplained()) {
    next_request_at_.reset();
    requests_ = 0;
    return;
  }
  if (!leading_.status().quorum_loss && !IsFencedOff(*state)) return;

  const Instant now = context_.world.now();
  if (!next_request_at_) {
    const bool manual = platform_.spec().quorum_loss == model::QuorumLossPolicy::kManual;
    next_request_at_ = now + (manual ? context_.dice.Between({}, seconds(1)) : kTimeToRecover);
  }
  if (now < *next_request_at_) return;
  next_request_at_ = now + kTimeToRecover;

  // The second request accepts the archive alone. If the archive has a writer that the operator
  // never saw, the timeline must be named, as `quorate backup list` shows it.
  Generation& generation = generations_.current();
  if (++requests_ % 3 == 0 && generation.shipped != 0)
    return Ask(model::RequestType::kRestore, {.timeline = generation.timeline});
  generation.recovery_requested = true;
  Ask(model::RequestType::kRecoverQuorum);
}

bool Owner::AskForRestore() {
  const model::Observed& kube = platform_.kubernetes().kube;
  const auto replaces_data = [](const model::Request& request) {
    return request.type == model::RequestType::kRestore ||
           request.type == model::RequestType::kRecoverQuorum;
  };
  const Generation* source = &generations_.current();
  if (!kube.state || source->shipped == 0 || std::ranges::any_of(kube.requests, replaces_data))
    return false;

  model::RestorePoint point;
  if (context_.dice.Chance(0.4)) {
    if (source->parent != nullptr && context_.dice.Chance(0.5)) source = source->parent;
    // Some of these are not in the archive, and the restore is then refused.
    const Revision first = source->history.first_revision();
    point.revision = first + context_.dice.Below(std::max(source->shipped, first) - first + 3);
  }
  Ask(model::RequestType::kRestore, point);
  return true;
}

void Owner::Ask(model::RequestType type, const model::RestorePoint& point) {
  model::Observed& kube = platform_.kubernetes().kube;
  const std::string name = "op-" + platform_.kubernetes().NewUid();
  context_.Trace("request:", fmt::format("{} {} revision={} timeline={}", name, Name(type),
                                         point.revision.value_or(0), point.timeline));
  context_.restore_requested = context_.restore_requested || type == model::RequestType::kRestore;
  kube.requests.push_back({.name = name,
                           .uid = name,
                           .type = type,
                           .cluster_id = kube.state->cluster_id,
                           .point = point,
                           .created_at = kube.now});
}

}  // namespace quorate::simulation
