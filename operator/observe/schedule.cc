#include "operator/observe/schedule.h"

#include "member/common/base/quote.h"
#include "member/common/base/schedule.h"
#include "operator/render/backup.h"
#include "operator/resources/fields.h"

namespace quorate::observe {
namespace {

using namespace resources;

std::string ScheduleOfPods(const io::ObjectSet& objects) {
  for (const auto& [name, pod] : objects.All(kube::kPod)) {
    std::string schedule = Annotation(*pod, render::kScheduleAnnotation);
    if (Schedule::Parse(schedule).ok()) return schedule;
  }
  return model::Backup().schedule;
}

void RejectInvalidVerifySchedule(std::string& schedule, model::Security& security) {
  if (schedule.empty()) return;
  const absl::Status parsed = Schedule::Parse(schedule).status();
  if (parsed.ok()) return;
  schedule.clear();
  security.problems.push_back(
      {"BadSchedule",
       fmt::format("spec.backup.verifySchedule is refused, and no restore is tested meanwhile. {}",
                   Message(parsed))});
}

}  // namespace

void RejectInvalidSchedule(View& view) {
  std::optional<model::Backup>& backup = view.observed.cluster.spec.backup;
  if (!backup) return;
  RejectInvalidVerifySchedule(backup->verify_schedule, view.observed.security);
  const absl::Status parsed = Schedule::Parse(backup->schedule).status();
  if (parsed.ok()) return;
  backup->schedule = ScheduleOfPods(view.objects);
  view.observed.security.problems.push_back(
      {"BadSchedule", fmt::format("spec.backup.schedule is refused, and {} is used meanwhile. {}",
                                  Quoted(backup->schedule), Message(parsed))});
}

}  // namespace quorate::observe
