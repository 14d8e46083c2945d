#include "operator/model/step.h"

#include <fmt/core.h>

#include <array>

#include "operator/model/names.h"

namespace quorate::model {
namespace {

std::string Phrase(const Settled&) { return "rest"; }
std::string Phrase(const Wait& step) { return "wait: " + step.reason; }
std::string Phrase(const ServeBackups&) { return "serve the QuorateBackups"; }
std::string Phrase(const SaveState&) { return "save the state"; }
std::string Phrase(const SetDisruptionBudget&) { return "write the PodDisruptionBudget"; }
std::string Phrase(const StartPod& step) { return "start pod " + step.member.name; }
std::string Phrase(const MarkPod& step) { return "label pod " + step.name; }
std::string Phrase(const MarkPvc& step) { return "annotate PVC " + step.name; }
std::string Phrase(const BootstrapSeed& step) {
  return "bootstrap the cluster on " + step.seed_member.name;
}
std::string Phrase(const RestoreSeed& step) { return "copy the data to " + step.seed_member.name; }
std::string Phrase(const ListArchive& step) {
  return "look for an archive in " + Describe(step.storage);
}
std::string Phrase(const FindPoint& step) {
  return "look for the point to restore in " + Describe(step.archive.storage);
}
std::string Phrase(const SetReadOnly& step) {
  return step.reason.empty() ? "make the cluster writable again" : "make the cluster read-only";
}
std::string Phrase(const StartLeases&) { return "start the imported leases"; }
std::string Phrase(const PromoteStandby&) { return "promote the standby"; }
// The cluster's status must not name a prefix.
std::string Phrase(const SetQuota& step) {
  return step.limit == 0 ? "delete a quota" : "set a quota";
}
std::string Phrase(const Fence& step) { return "fence " + step.member; }
std::string Phrase(const RetirePvc& step) { return "retire PVC " + step.name; }
std::string Phrase(const KeepPvc& step) { return fmt::format("label PVC {} as kept", step.name); }
std::string Phrase(const Join& step) { return fmt::format("tell {} to join", step.learner.name); }
std::string Phrase(const MoveLeader& step) { return "move leadership to " + step.target.name; }

std::string Phrase(const GrowPvc& step) { return "grow PVC " + step.name; }

std::string Phrase(const ClearAlarm& step) {
  return fmt::format("clear the {} alarm",
                     step.alarm == AlarmType::kNoSpace ? "NOSPACE" : "CORRUPT");
}

std::string Phrase(const SetFinalizer& step) {
  return step.present ? "add the finalizer" : "remove the finalizer";
}

std::string Phrase(const SetProxyPart& step) {
  return fmt::format("{} the proxies' {}", step.present ? "write" : "delete",
                     step.part == ProxyPart::kService ? "Service" : "Deployment");
}

std::string Phrase(const SetPodMonitor& step) {
  return step.present ? "write the PodMonitor" : "delete the PodMonitor";
}

std::string Phrase(const Ensure& step) {
  if (step.part == Part::kPvc) return "write PVC " + step.name;
  if (step.part == Part::kClientSelector) return "write the selector of Service " + step.name;
  const bool service = step.part == Part::kPeerService || step.part == Part::kClientService;
  return fmt::format("write {} {}", service ? "Service" : "Secret", step.name);
}

std::string Phrase(const Delete& step) {
  constexpr std::array kKinds = {"pod", "PVC", "Secret", "ConfigMap"};
  return fmt::format("delete {} {}", kKinds.at(Raw(step.kind)), step.name);
}

std::string Phrase(const ChangeMembership& step) {
  constexpr std::array kVerbs = {"bootstrap", "add learner", "promote", "remove"};
  return fmt::format("{} {}", kVerbs.at(Raw(step.change.action)), step.change.subject.name);
}

}  // namespace

std::string Describe(const Step& step) {
  return std::visit([](const auto& each) { return Phrase(each); }, step);
}

std::optional<Event> EventOf(const Step& step) {
  if (const auto* save = std::get_if<SaveState>(&step)) return save->event;
  if (const auto* grow = std::get_if<GrowPvc>(&step)) {
    return Event{"GrowClaim", fmt::format("PVC {} asks for a larger volume", grow->name)};
  }
  if (const auto* keep = std::get_if<KeepPvc>(&step)) {
    return Event{
        "ClaimKept",
        fmt::format("{}. PVC {} may hold the only copy of acknowledged writes, so it is kept. Once "
                    "its member has stopped, export it in a pod that mounts it at {}: `{}`",
                    keep->cause, keep->name, kDataPath, ExportCommand(keep->name)),
        /*warning=*/true};
  }
  if (const auto* set = std::get_if<SetReadOnly>(&step); set != nullptr && set->reason.empty()) {
    return Event{"Writable", "the restore has ended, and the cluster accepts writes again"};
  }
  const auto* rotate = std::get_if<Rotate>(&step);
  if (rotate != nullptr && rotate->move != Rotate::Move::kNotePropagated) {
    return Event{"Rotation", "step taken: " + Describe(step)};
  }
  const auto* clear = std::get_if<ClearAlarm>(&step);
  if (clear == nullptr) return std::nullopt;
  return Event{"AlarmCleared", clear->alarm == AlarmType::kNoSpace
                                   ? "NOSPACE is cleared: there is room again"
                                   : "CORRUPT is cleared: the member that it named is removed"};
}

bool IsAct(const Step& step) {
  return !std::holds_alternative<Settled>(step) && !std::holds_alternative<Wait>(step) &&
         !std::holds_alternative<ServeBackups>(step);
}

}  // namespace quorate::model
