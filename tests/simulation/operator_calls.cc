// The operator's calls to the API server and to members, and what can happen to them on their way.
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "operator/act/admin_calls.h"
#include "tests/simulation/operator.h"
#include "tests/simulation/status_check.h"

namespace quorate::simulation {
namespace {

constexpr Duration kCallDeadline = milliseconds(700);

}  // namespace

void Operator::Act(const model::Step& step, const View& view, Done done) {
  if (ActOnRecovery(step, view, done)) return;
  if (const auto* bootstrap = std::get_if<model::BootstrapSeed>(&step)) {
    const auto request =
        act::RequestToBootstrap(view->observed, bootstrap->seed_member, Context::kRootPassword);
    return CallMember(
        bootstrap->seed_member.name,
        [request](host::Host& host, Done respond) { respond(host.BootstrapSeed(request)); },
        std::move(done));
  }
  if (const auto* move = std::get_if<model::MoveLeader>(&step)) {
    return CallReplica(
        move->leader,
        [id = move->target.id](replica::Replica& leader, Done respond) {
          leader.MoveLeader(id, std::move(respond));
        },
        std::move(done));
  }
  const auto* clear = std::get_if<model::ClearAlarm>(&step);
  if (clear != nullptr && clear->alarm == model::AlarmType::kNoSpace) {
    context_.Require(context_.filled_disks.contains(clear->member),
                     "NOSPACE was raised without cause");
    api::Command command = replica::RaiseAlarm(etcdserverpb::NOSPACE, clear->member);
    command.mutable_alarm()->set_action(etcdserverpb::AlarmRequest::DEACTIVATE);
    return CallReplica(
        clear->leader,
        [command](replica::Replica& leader, Done respond) {
          leader.Propose(command, [respond = std::move(respond)](const auto& result) mutable {
            respond(result.status());
          });
        },
        std::move(done));
  }
  if (const auto* join = std::get_if<model::Join>(&step))
    return Join(join->learner, view, std::move(done));
  if (const auto* change = std::get_if<model::ChangeMembership>(&step))
    return Change(*change, view, std::move(done));
  Call([this, step, view](Done respond) { respond(Write(step, *view)); }, std::move(done));
}

void Operator::Join(const model::ConfigMember& learner, const View& view, Done done) {
  const auto request = act::RequestToJoin(view->observed, learner);
  CallMember(
      learner.name, [request](host::Host& host, Done respond) { respond(host.Join(request)); },
      std::move(done));
}

void Operator::Change(const model::ChangeMembership& step, const View& view, Done done) {
  const auto serve = [this, request = act::RequestToChange(view->observed, step.change)](
                         replica::Replica& leader, Done respond) {
    api::Caller trusted;
    trusted.set_trusted(true);
    leader.ChangeMembership(
        trusted, request,
        [this, request, respond = std::move(respond)](const auto& outcome) mutable {
          if (outcome.ok()) CheckOutcome(context_, request, *outcome);
          respond(act::ResultOf(outcome));
        });
  };
  CallReplica(step.leader, serve,
              [this, change = step.change, view,
               done = std::move(done)](const absl::Status& result) mutable {
                if (!result.ok() || change.action != model::Action::kAddLearner)
                  return done(result);
                Join(change.subject, view, std::move(done));
              });
}

absl::Status Operator::Write(const model::Step& step, const Observation& observation) {
  absl::Status result = platform_.kubernetes().Write(step, observation);
  context_.Require(!absl::IsUnimplemented(result), "the operator took a step without cause: {}",
                   Message(result));
  if (result.ok() && std::holds_alternative<model::SaveState>(step)) platform_.OnStateSaved();
  const auto* deletion = std::get_if<model::Delete>(&step);
  if (result.ok() && deletion != nullptr && deletion->kind == model::ObjectKind::kPvc) {
    const MemberId owner = platform_.kubernetes().kube.pvcs.at(deletion->name).member_id;
    context_.Require(!raft::IsVoter(context_.Configuration(), owner),
                     "the PVC of the voter {} was deleted", deletion->name);
  }
  return result;
}

void Operator::CallReplica(const std::string& member,
                           absl::AnyInvocable<void(replica::Replica&, Done)> serve, Done done) {
  CallMember(
      member,
      [serve = std::move(serve)](host::Host& host, Done respond) mutable {
        const absl::StatusOr<replica::Replica*> replica = host.replica();
        replica.ok() ? serve(**replica, std::move(respond)) : respond(replica.status());
      },
      std::move(done));
}

void Operator::CallMember(const std::string& member,
                          absl::AnyInvocable<void(host::Host&, Done)> serve, Done done) {
  Call(
      [this, member, serve = std::move(serve)](Done respond) mutable {
        Machine* machine = platform_.MachineOf(member);
        if (machine == nullptr || !machine->on() || unreachable.contains(member)) {
          return respond(absl::UnavailableError("no connection"));
        }
        context_.world.Schedule(
            *machine, context_.world.now(),
            [machine, serve = std::move(serve), respond = std::move(respond)]() mutable {
              serve(machine->host(), std::move(respond));
            });
      },
      std::move(done));
}

bool Operator::InjectFault(double chance, std::string_view fault) {
  if (!context_.dice.Chance(chance)) return false;
  context_.Count(fault);
  context_.Trace(fault, name_);
  return true;
}

// `done` gets the response or a timeout, whichever comes first, unless the process has ended.
void Operator::Call(Server serve, Done done) {
  const auto finish = [this, life = life_, waiting = std::make_shared<Done>(std::move(done))](
                          const absl::Status& result) {
    if (life == life_ && *waiting) std::exchange(*waiting, nullptr)(result);
  };
  After(kCallDeadline, [finish] { finish(absl::DeadlineExceededError("no response")); });
  if (InjectFault(call_faults.death, "harm: operators killed at a call")) {
    Start();
    const bool sent = context_.dice.Chance(0.5);
    if (!sent) return;
  }
  if (InjectFault(call_faults.lost_request, "harm: operator's requests lost")) return;

  const bool late = InjectFault(call_faults.late_request, "harm: operator's requests late");
  const Duration delay = late ? context_.dice.Between({}, kLatestRequest) : Latency();
  quiet_at_ = std::max(quiet_at_, context_.world.now() + delay);
  context_.world.After(delay, [this, finish, serve = std::move(serve)]() mutable {
    serve([this, finish](const absl::Status& result) {
      if (InjectFault(call_faults.lost_reply, "harm: operator's replies lost")) return;
      context_.world.After(Latency(), [finish, result] { finish(result); });
    });
  });
}

}  // namespace quorate::simulation
