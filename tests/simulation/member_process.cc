#include "tests/simulation/member_process.h"

#include "member/backup/archive/catalog.h"
#include "member/backup/restore/point_in_time.h"
#include "member/backup/restore/survivor_export.h"

namespace quorate::simulation {
namespace {

// A copy runs in one event, so the survivor cannot change meanwhile. A lossy network breaks it off.
class SimulatedSurvivor final : public restore::SurvivorClient {
 public:
  SimulatedSurvivor(Context& context, const Machine& machine)
      : context_(context), machine_(machine) {}

  absl::Status Inspect(admin::v1::InspectResponse& response) override {
    response = machine_.host().Inspect();
    return absl::OkStatus();
  }

  absl::Status Export(const admin::v1::ExportRequest&, OnExport on_response) override {
    for (restore::ExportReader reader(*machine_.host().data()); !reader.done();) {
      if (context_.dice.Chance(2 * context_.world.conditions.loss))
        return absl::UnavailableError("the connection broke");
      QUORATE_ASSIGN_OR_RETURN(const admin::v1::ExportResponse response, reader.Next());
      QUORATE_RETURN_IF_ERROR(on_response(response));
    }
    return absl::OkStatus();
  }

 private:
  Context& context_;
  const Machine& machine_;
};

}  // namespace

MemberProcess::MemberProcess(Context& context, Machine& machine,
                             std::optional<archive::Settings> backup,
                             std::shared_ptr<bucket::Bucket> bucket, const Observer& observer)
    : context_(context),
      machine_(machine),
      bucket_(std::move(bucket)),
      observer_(observer),
      shipper_(machine.host(), std::move(backup), bucket_),
      restorer_(machine.host(), {OpenBucket(), DialSurvivor()}, /*stop=*/{}) {
  machine.host().ExtendInspect([this](admin::v1::InspectResponse& view) {
    *view.mutable_backup() = shipper_.Status();
    restorer_.Describe(view);
  });
}

restore::BucketOpener MemberProcess::OpenBucket() const {
  return [this](const bucket::Options&) { return bucket_; };
}

restore::SurvivorDialer MemberProcess::DialSurvivor() {
  return
      [this](const admin::v1::SurvivorSource& source,
             const std::stop_token&) -> absl::StatusOr<std::unique_ptr<restore::SurvivorClient>> {
        for (const auto& survivor : context_.world.machines()) {
          if (survivor->name() != source.name() || !survivor->on() || survivor->paused()) continue;
          observer_.on_survivor_reached(machine_, *survivor);
          return std::make_unique<SimulatedSurvivor>(context_, *survivor);
        }
        return absl::UnavailableError("no connection");
      };
}

absl::Status MemberProcess::RestoreSeed(const admin::v1::RefoundRequest& request) {
  const auto copying = [this] {
    return !machine_.host().Inspect().refounding().progress().empty();
  };
  const bool was_copying = copying();
  QUORATE_RETURN_IF_ERROR(restorer_.Start(request));
  if (!was_copying && copying()) observer_.on_copy_started(machine_, request);
  return absl::OkStatus();
}

absl::Status MemberProcess::FindPoint(const admin::v1::ArchiveSource& source) const {
  return restore::FindPoint(source, OpenBucket(), {}, machine_.host().environment().clock.Wall())
      .status();
}

absl::StatusOr<std::vector<ClusterId>> MemberProcess::ListArchive() const {
  QUORATE_ASSIGN_OR_RETURN(const auto timelines, archive::ListTimelines(*bucket_));
  std::vector<ClusterId> clusters;
  for (const archive::Timeline& timeline : timelines) {
    if (timeline.end) clusters.push_back(timeline.cluster);
  }
  return clusters;
}

void MemberProcess::Stop() {
  const auto defer = [this](Task task) {
    context_.world.Schedule(machine_, context_.world.now(), std::move(task));
  };
  stopping_ = true;
  shipper_.BeginStop();
  machine_.host().Stop([this, defer] {
    defer([this, defer] {
      shipper_.FinishStop([this, defer] { defer([&machine = machine_] { machine.Kill(); }); });
    });
  });
}

}  // namespace quorate::simulation
