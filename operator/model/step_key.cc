#include "operator/model/step_key.h"

#include "operator/model/step.h"

namespace quorate::model {
namespace {

StepKey KeyWithVariant(auto variant, const std::string& name = "") {
  return {.variant = static_cast<int>(variant), .target = {name}};
}

StepKey KeyOfBucket(const Storage& storage) {
  return {.target = {storage.endpoint, storage.bucket, storage.prefix}};
}

// There is no catch-all, so a new kind of step does not compile until it has a key.
StepKey PartialKey(const Settled&) { return {}; }
StepKey PartialKey(const Wait&) { return {}; }
StepKey PartialKey(const ServeBackups&) { return {}; }
StepKey PartialKey(const SaveState&) { return {}; }
StepKey PartialKey(const SetDisruptionBudget&) { return {}; }
StepKey PartialKey(const NewRootPassword&) { return {}; }
StepKey PartialKey(const StartLeases&) { return {}; }
StepKey PartialKey(const PromoteStandby& step) { return KeyWithVariant(step.force); }
StepKey PartialKey(const SetFinalizer& step) { return KeyWithVariant(step.present); }
StepKey PartialKey(const SetPodMonitor& step) { return KeyWithVariant(step.present); }
StepKey PartialKey(const SetProxyPart& step) {
  return KeyWithVariant(2 * Raw(step.part) + step.present);
}
StepKey PartialKey(const SetReadOnly& step) { return KeyWithVariant(step.reason.empty()); }
StepKey PartialKey(const ClearAlarm& step) { return KeyWithVariant(step.alarm); }
StepKey PartialKey(const Ensure& step) { return KeyWithVariant(step.part, step.name); }
StepKey PartialKey(const Delete& step) { return KeyWithVariant(step.kind, step.name); }
StepKey PartialKey(const SetQuota& step) {
  return KeyWithVariant(step.subject.is_user, step.subject.name);
}
StepKey PartialKey(const StartPod& step) { return {.target = {step.member.name}}; }
StepKey PartialKey(const MarkPod& step) { return {.target = {step.name}}; }
StepKey PartialKey(const RefreshPod& step) { return {.target = {step.name}}; }
StepKey PartialKey(const GrowPvc& step) { return {.target = {step.name}}; }
StepKey PartialKey(const MarkPvc& step) { return {.target = {step.name}}; }
StepKey PartialKey(const RetirePvc& step) { return {.target = {step.name}}; }
StepKey PartialKey(const KeepPvc& step) { return {.target = {step.name}}; }
StepKey PartialKey(const BootstrapSeed& step) { return {.target = {step.seed_member.name}}; }
StepKey PartialKey(const RestoreSeed& step) { return {.target = {step.seed_member.name}}; }
StepKey PartialKey(const Fence& step) { return {.target = {step.member}}; }
StepKey PartialKey(const Join& step) { return {.target = {step.learner.name}}; }
StepKey PartialKey(const MoveLeader& step) { return {.target = {step.target.name}}; }
StepKey PartialKey(const ListArchive& step) { return KeyOfBucket(step.storage); }
StepKey PartialKey(const FindPoint& step) { return KeyOfBucket(step.archive.storage); }

StepKey PartialKey(const ChangeMembership& step) {
  return KeyWithVariant(step.change.action, step.change.subject.name);
}

StepKey PartialKey(const Rotate& step) {
  return KeyWithVariant(step.move, std::to_string(Raw(step.trust_root)));
}

StepKey PartialKey(const ChangeAccounts& step) {
  return {.variant = static_cast<int>(step.verb), .target = {step.user, step.role, step.keys.key}};
}

}  // namespace

StepKey StepKeyOf(const Step& step) {
  StepKey key = std::visit([](const auto& each) { return PartialKey(each); }, step);
  key.kind = step.index();
  return key;
}

}  // namespace quorate::model
