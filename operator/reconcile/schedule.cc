#include "operator/reconcile/schedule.h"

#include "member/common/base/quote.h"
#include "member/common/base/schedule.h"
#include "operator/reconcile/fields.h"
#include "operator/render/backup.h"

namespace quorate::reconcile {
namespace {

std::string ScheduleOfPods(const Snapshot& snapshot) {
  for (const auto& [name, pod] : snapshot.All(kube::kPod)) {
    std::string schedule = Annotation(*pod, render::kScheduleAnnotation);
    if (Schedule::Parse(schedule).ok()) return schedule;
  }
  return model::Backup().schedule;
}

}  // namespace

void RefuseBadSchedule(View& view) {
  std::optional<model::Backup>& backup = view.observed.cluster.spec.backup;
  if (!backup) return;
  const absl::Status verdict = Schedule::Parse(backup->schedule).status();
  if (verdict.ok()) return;
  backup->schedule = ScheduleOfPods(view.snapshot);
  view.observed.security.problems.push_back(
      {"BadSchedule", fmt::format("spec.backup.schedule is refused, and {} is used meanwhile. {}",
                                  Quoted(backup->schedule), Message(verdict))});
}

}  // namespace quorate::reconcile
