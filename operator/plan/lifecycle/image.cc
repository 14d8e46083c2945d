#include "operator/plan/lifecycle/image.h"

#include <algorithm>

#include "operator/plan/lifecycle/state.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// During a recovery there is no voter, and so no proof that the image works.
bool AllVotersRunTheSpec(const WithState& cluster) {
  int voters = 0;
  for (const Member& member : cluster.state().members) {
    if (member.phase != MemberPhase::kVoter) continue;
    const Pod* pod = Find(cluster.pods(), member.name);
    if (pod == nullptr || !pod->ready || pod->outdated) return false;
    ++voters;
  }
  return voters > 0;
}

}  // namespace

// An image is remembered once all voters have run it, so that emptying spec.image rolls a bad image
// back. The chart's default is followed only until the bootstrap, so that a wrong default can still
// be corrected.
std::optional<Step> RememberImage(const WithState& cluster) {
  State state = cluster.state();
  const std::string& named = cluster.spec().image;
  const auto outdated = [](const auto& pod) { return pod.second.outdated; };
  if (!named.empty()) {
    const bool bootstraps = !state.bootstrapped && std::ranges::none_of(cluster.pods(), outdated);
    if (bootstraps || AllVotersRunTheSpec(cluster)) state.image = named;
  } else if (!state.bootstrapped && std::ranges::all_of(cluster.pods(), outdated)) {
    state.image = cluster.observed().default_image;
  }
  if (state.image == cluster.state().image) return std::nullopt;
  return SaveState{state};
}

// The first PVC is annotated first, and a rebuilt state reads the image from that PVC.
std::optional<Step> CopyImageToPvcs(const WithState& cluster) {
  for (const auto& [name, pvc] : cluster.pvcs()) {
    if (pvc.terminating || IsStray(cluster, pvc)) continue;
    MarkPvc step{name, cluster.state().image};
    if (pvc.image != step.image && IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

}  // namespace quorate::plan
