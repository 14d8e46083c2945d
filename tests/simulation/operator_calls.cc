// The operator's calls to the API server and to members, and what can happen to them on their way.
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "operator/reconcile/admin_calls.h"
#include "tests/simulation/operator.h"
#include "tests/simulation/status_check.h"

namespace quorate::simulation {
namespace {

constexpr Duration kCallDeadline = milliseconds(700);

}  // namespace

void Operator::Act(const model::Step& step, const View& view, Done done) {
  if (ActOnRecovery(step, view, done)) return;
  if (const auto* found = std::get_if<model::BootstrapSeed>(&step)) {
    const auto request =
        reconcile::RequestToFound(view->observed, found->seed_member, Context::kRootPassword);
    return CallMember(
        found->seed_member.name,
        [request](host::Host& host, Done answer) { answer(host.BootstrapSeed(request)); },
        std::move(done));
  }
  if (const auto* move = std::get_if<model::MoveLeader>(&step)) {
    return CallReplica(
        move->leader,
        [id = move->successor.id](replica::Replica& leader, Done answer) {
          leader.MoveLeader(id, std::move(answer));
        },
        std::move(done));
  }
  const auto* clear = std::get_if<model::ClearAlarm>(&step);
  if (clear != nullptr && clear->alarm == model::Alarm::kNoSpace) {
    context_.Require(context_.filled_disks.contains(clear->member),
                     "NOSPACE was raised without cause");
    api::Command command = replica::RaiseAlarm(etcdserverpb::NOSPACE, clear->member);
    command.mutable_alarm()->set_action(etcdserverpb::AlarmRequest::DEACTIVATE);
    return CallReplica(
        clear->leader,
        [command](replica::Replica& leader, Done answer) {
          leader.Propose(command, [answer = std::move(answer)](const auto& result) mutable {
            answer(result.status());
          });
        },
        std::move(done));
  }
  if (const auto* join = std::get_if<model::Join>(&step))
    return Join(join->learner, view, std::move(done));
  if (const auto* change = std::get_if<model::ChangeMembership>(&step))
    return Change(*change, view, std::move(done));
  Call([this, step, view](Done answer) { answer(Write(step, *view)); }, std::move(done));
}

void Operator::Join(const model::ConfigMember& learner, const View& view, Done done) {
  const auto request = reconcile::RequestToJoin(view->observed, learner);
  CallMember(
      learner.name, [request](host::Host& host, Done answer) { answer(host.Join(request)); },
      std::move(done));
}

void Operator::Change(const model::ChangeMembership& step, const View& view, Done done) {
  const auto serve = [this, request = reconcile::RequestToChange(view->observed, step.change)](
                         replica::Replica& leader, Done answer) {
    api::Caller trusted;
    trusted.set_trusted(true);
    leader.ChangeMembership(
        trusted, request, [this, request, answer = std::move(answer)](const auto& outcome) mutable {
          if (outcome.ok()) CheckOutcome(context_, request, *outcome);
          answer(reconcile::ResultOf(outcome));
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

absl::Status Operator::Write(const model::Step& step, const Sight& sight) {
  absl::Status result = platform_.kubernetes().Write(step, sight);
  context_.Require(!absl::IsUnimplemented(result), "the operator took a step without cause: {}",
                   Message(result));
  if (result.ok() && std::holds_alternative<model::SaveState>(step)) platform_.OnStateSaved();
  const auto* deletion = std::get_if<model::Delete>(&step);
  if (result.ok() && deletion != nullptr && deletion->kind == model::ObjectKind::kPvc) {
    const MemberId owner = platform_.kubernetes().kube.pvcs.at(deletion->name).member_id;
    context_.Require(!raft::IsVoter(context_.Configuration(), owner),
                     "the claim of the voter {} was deleted", deletion->name);
  }
  return result;
}

void Operator::CallReplica(const std::string& member,
                           absl::AnyInvocable<void(replica::Replica&, Done)> serve, Done done) {
  CallMember(
      member,
      [serve = std::move(serve)](host::Host& host, Done answer) mutable {
        const absl::StatusOr<replica::Replica*> replica = host.replica();
        replica.ok() ? serve(**replica, std::move(answer)) : answer(replica.status());
      },
      std::move(done));
}

void Operator::CallMember(const std::string& member,
                          absl::AnyInvocable<void(host::Host&, Done)> serve, Done done) {
  Call(
      [this, member, serve = std::move(serve)](Done answer) mutable {
        Machine* machine = platform_.MachineOf(member);
        if (machine == nullptr || !machine->on() || unreachable.contains(member)) {
          return answer(absl::UnavailableError("no connection"));
        }
        context_.world.Schedule(
            *machine, context_.world.now(),
            [machine, serve = std::move(serve), answer = std::move(answer)]() mutable {
              serve(machine->host(), std::move(answer));
            });
      },
      std::move(done));
}

bool Operator::Suffers(double chance, std::string_view trouble) {
  if (!context_.dice.Chance(chance)) return false;
  context_.Count(trouble);
  context_.Trace(trouble, name_);
  return true;
}

// `done` gets the answer or the deadline, whichever is first, unless the process has ended.
void Operator::Call(Server serve, Done done) {
  const auto finish = [this, life = life_, waiting = std::make_shared<Done>(std::move(done))](
                          const absl::Status& result) {
    if (life == life_ && *waiting) std::exchange(*waiting, nullptr)(result);
  };
  After(kCallDeadline, [finish] { finish(absl::DeadlineExceededError("no answer")); });
  if (Suffers(troubles.death, "harm: operators killed at a call")) {
    Start();
    const bool sent = context_.dice.Chance(0.5);
    if (!sent) return;
  }
  if (Suffers(troubles.lost_request, "harm: operator's requests lost")) return;

  const bool late = Suffers(troubles.late_request, "harm: operator's requests late");
  const Duration delay = late ? context_.dice.Between({}, kLatestRequest) : Latency();
  quiet_at_ = std::max(quiet_at_, context_.world.now() + delay);
  context_.world.After(delay, [this, finish, serve = std::move(serve)]() mutable {
    serve([this, finish](const absl::Status& result) {
      if (Suffers(troubles.lost_reply, "harm: operator's replies lost")) return;
      context_.world.After(Latency(), [finish, result] { finish(result); });
    });
  });
}

}  // namespace quorate::simulation
