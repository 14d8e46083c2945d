#include "operator/observe/pods.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "operator/model/names.h"
#include "operator/render/labels.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::observe {
namespace {

using namespace resources;
using namespace model;

std::string LastLine(std::string text) {
  absl::StripTrailingAsciiWhitespace(&text);
  return text.substr(text.rfind('\n') + 1);
}

std::string WhyNotRunning(const Json& pod) {
  const Json scheduled = ConditionOf(pod, "PodScheduled");
  if (TextAt(scheduled, "/status") == "False") {
    return "its pod cannot be scheduled: " + TextAt(scheduled, "/message");
  }
  for (const Json& container : At(pod, "/status/containerStatuses")) {
    const std::string reason = TextAt(container, "/state/waiting/reason");
    if (reason.empty()) continue;
    std::string detail = LastLine(TextAt(container, "/lastState/terminated/message"));
    if (detail.empty()) detail = TextAt(container, "/state/waiting/message");
    return fmt::format("its pod is in {}{}{}", reason, detail.empty() ? "" : ": ", detail);
  }
  return "";
}

Time CreationTime(const Json& object) {
  const std::optional<PreciseTime> time = ParseTime(TextAt(object, "/metadata/creationTimestamp"));
  return std::chrono::floor<std::chrono::seconds>(time.value_or(PreciseTime()));
}

std::optional<int64_t> VolumeBytesOf(const Json& pod) {
  int64_t bytes = 0;
  if (!absl::SimpleAtoi(Annotation(pod, kVolumeBytesAnnotation), &bytes)) return std::nullopt;
  return bytes;
}

}  // namespace

Pod ReadPod(const Json& pod, const Cluster& cluster) {
  const std::string phase = TextAt(pod, "/status/phase");
  const Json& owners = At(pod, "/metadata/ownerReferences");
  const auto is_cluster = [&](const Json& owner) { return TextAt(owner, "/uid") == cluster.uid; };
  const bool disowned = !owners.empty() && std::none_of(owners.begin(), owners.end(), is_cluster);
  Role role = Role::kNone;
  for (const Role each : {Role::kLearner, Role::kVoter}) {
    if (render::RoleLabel(each) == Label(pod, kRoleLabel)) role = each;
  }
  return {.uid = kube::UidOf(pod),
          .role = role,
          .node = TextAt(pod, "/spec/nodeName"),
          .ready = IsTrue(pod, "Ready"),
          .finished = phase == "Failed" || phase == "Succeeded",
          .terminating = IsTerminating(pod) || disowned,
          .orphaned = owners.empty(),
          .outdated = Annotation(pod, kSettingsAnnotation) != PodSettings(cluster.spec),
          .pinned = Label(pod, kPinnedLabel) == "true",
          .created_at = CreationTime(pod),
          .problem = WhyNotRunning(pod),
          .avoided_nodes =
              absl::StrSplit(Annotation(pod, kAvoidedNodesAnnotation), ',', absl::SkipEmpty()),
          .avoided_zones =
              absl::StrSplit(Annotation(pod, kAvoidedZonesAnnotation), ',', absl::SkipEmpty()),
          .volume_bytes = VolumeBytesOf(pod),
          .restart_request = Annotation(pod, kRestartAnnotation),
          .retired = Label(pod, kRetiredLabel) == "true",
          .snapshot_pvc = Annotation(pod, kSnapshotPvcAnnotation),
          .tentative = Annotation(pod, kTentativeAnnotation) == "true",
          .image = MemberImage(pod)};
}

}  // namespace quorate::observe
