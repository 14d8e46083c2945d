#include "operator/observe/pods.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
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

Problem WhyNotScheduled(const std::string& message, const Spec& spec) {
  const std::string text = "its pod cannot be scheduled: " + message;
  if (spec.backup && spec.backup->storage.kind == StorageKind::kVolume &&
      absl::StrContains(message,
                        fmt::format("persistentvolumeclaim \"{}\"", spec.backup->storage.bucket))) {
    return {"BackupVolumeMissing",
            "no member can start without the PVC of spec.backup; bring it back, or remove "
            "spec.backup. Meanwhile " +
                text};
  }
  const bool kept_apart =
      absl::StrContains(message, "anti-affinity") || absl::StrContains(message, "topology spread");
  if (spec.spread != Spread::kRequired || !kept_apart) return {"Unschedulable", text};
  return {"TooFewNodes",
          "spec.placement.spread is Required, so each member needs a node of its own; add a node, "
          "or write Preferred. Meanwhile " +
              text};
}

Problem WhyNotRunning(const Json& pod, const Spec& spec) {
  const Json scheduled = ConditionOf(pod, "PodScheduled");
  if (TextAt(scheduled, "/status") == "False")
    return WhyNotScheduled(TextAt(scheduled, "/message"), spec);
  for (const Json& container : At(pod, "/status/containerStatuses")) {
    const std::string reason = TextAt(container, "/state/waiting/reason");
    if (reason.empty()) continue;
    std::string detail = LastLine(TextAt(container, "/lastState/terminated/message"));
    if (detail.empty()) detail = TextAt(container, "/state/waiting/message");
    return {reason == "ContainerCreating" || reason == "PodInitializing" ? "" : reason,
            fmt::format("its pod is in {}{}{}", reason, detail.empty() ? "" : ": ", detail)};
  }
  return {};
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
  const Problem problem = WhyNotRunning(pod, cluster.spec);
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
          .problem = problem.message,
          .blocker = problem.reason,
          .avoided_nodes =
              absl::StrSplit(Annotation(pod, kAvoidedNodesAnnotation), ',', absl::SkipEmpty()),
          .avoided_zones =
              absl::StrSplit(Annotation(pod, kAvoidedZonesAnnotation), ',', absl::SkipEmpty()),
          .volume_bytes = VolumeBytesOf(pod),
          .restart_request = Annotation(pod, kRestartAnnotation),
          .retired = Label(pod, kRetiredLabel) == "true",
          .source_pvc = Annotation(pod, kSnapshotPvcAnnotation),
          .tentative = Annotation(pod, kTentativeAnnotation) == "true",
          .image = MemberImage(pod)};
}

void BlameStorageClass(const Pvc& pvc, Pod& pod) {
  if (!pvc.class_missing || pod.blocker.empty() || !pod.node.empty()) return;
  pod.blocker = "StorageClassMissing";
  pod.problem =
      pvc.storage_class.empty()
          ? "its PVC has no StorageClass, and no free volume fits it; mark a StorageClass "
            "as the default, or set spec.storage.storageClassName"
          : fmt::format(
                "there is no StorageClass {} for its PVC; create it, or correct "
                "spec.storage.storageClassName",
                pvc.storage_class);
}

}  // namespace quorate::observe
