// The operator's calls for archives, recoveries and restores. The spec names no Secrets.
#include "member/replica/replica.h"
#include "operator/act/admin_calls.h"
#include "tests/simulation/operator.h"

namespace quorate::simulation {
namespace {

admin::v1::ArchiveSource SourceOf(const model::FromArchive& archive) {
  admin::v1::ArchiveSource source;
  source.set_timeline(archive.point.timeline);
  source.set_cluster_id(Raw(archive.cluster_id));
  model::WriteAncestry(archive.ancestry, *source.mutable_ancestry());
  if (archive.point.revision) source.set_revision(*archive.point.revision);
  return source;
}

admin::v1::RefoundRequest RequestToRestore(const model::Observed& observed,
                                           const model::RestoreSeed& step) {
  admin::v1::RefoundRequest request;
  *request.mutable_found() =
      act::RequestToBootstrap(observed, step.seed_member, Context::kRootPassword);
  request.mutable_found()->set_cluster_id(Raw(step.cluster_id));
  request.set_served_revision(step.served_revision);
  request.set_require_archive(step.require_archive);
  if (step.source.archive) *request.mutable_archive() = SourceOf(*step.source.archive);
  if (step.survivor) {
    request.mutable_survivor()->set_name(step.survivor->name);
    request.mutable_survivor()->set_incarnation(Raw(step.survivor->incarnation));
  }
  return request;
}

}  // namespace

bool Operator::ActOnRecovery(const model::Step& step, const View& view, Done& done) {
  const auto call_process = [this](const std::string& member, auto serve, Done then) {
    CallMember(
        member,
        [this, member, serve](host::Host&, Done answer) {
          answer(serve(platform_.ProcessOf(member)));
        },
        std::move(then));
  };

  if (const auto* restore = std::get_if<model::RestoreSeed>(&step)) {
    const auto start = [request = RequestToRestore(view->observed, *restore)](
                           MemberProcess& process) { return process.RestoreSeed(request); };
    Call([this, view,
          save = model::SaveState{restore->state}](Done answer) { answer(Write(save, *view)); },
         [call_process, start, member = restore->seed_member.name,
          done = std::move(done)](const absl::Status& saved) mutable {
           saved.ok() ? call_process(member, start, std::move(done)) : done(saved);
         });
  } else if (const auto* find = std::get_if<model::FindPoint>(&step)) {
    call_process(
        find->member,
        [source = SourceOf(find->archive)](MemberProcess& process) {
          return process.FindPoint(source);
        },
        [this, uid = find->request, done = std::move(done)](const absl::Status& found) mutable {
          const bool refused =
              !found.ok() && !absl::IsUnavailable(found) && !absl::IsDeadlineExceeded(found);
          point_check_ = {uid, std::string(Message(found)), refused};
          done(refused ? absl::OkStatus() : found);
        });
  } else if (const auto* list = std::get_if<model::ListArchive>(&step)) {
    const auto clusters = std::make_shared<absl::StatusOr<std::vector<ClusterId>>>();
    call_process(
        list->member,
        [clusters](MemberProcess& process) { return (*clusters = process.ListArchive()).status(); },
        [this, clusters, location = Describe(list->storage),
         done = std::move(done)](const absl::Status& listed) mutable {
          if (listed.ok()) archives_[location] = **clusters;
          done(listed);
        });
  } else if (const auto* fence = std::get_if<model::Fence>(&step)) {
    CallMember(
        fence->member,
        [cluster = fence->cluster_id](host::Host& host, Done answer) {
          answer(host.Fence(cluster, "the operator retired it"));
        },
        std::move(done));
  } else if (const auto* read_only = std::get_if<model::SetReadOnly>(&step)) {
    api::Command command = replica::OwnCommand();
    command.set_set_read_only(read_only->reason);
    CallReplica(
        read_only->leader,
        [command](replica::Replica& leader, Done answer) {
          leader.Propose(command, [answer = std::move(answer)](const auto& result) mutable {
            answer(result.status());
          });
        },
        std::move(done));
  } else {
    return false;
  }
  return true;
}

}  // namespace quorate::simulation
