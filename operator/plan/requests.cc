#include "operator/plan/requests.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/edits.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// The state must not outgrow its ConfigMap.
constexpr size_t kRequestsKept = 10;
constexpr size_t kRequestStepsKept = 40;

template <typename AnyState>
auto* RunningIn(AnyState& state) {
  return FindBy(state.requests, Outcome::kRunning, &TakenRequest::outcome);
}

// Once a resource shows its outcome, that keeps it from being taken up again.
TakenRequest& Record(const Observed& observed, State& state, const Request& request) {
  const auto is_shown = [&](const TakenRequest& taken) {
    return taken.outcome != Outcome::kRunning &&
           std::ranges::count(observed.requests, taken.request.uid, &Request::uid) == 0;
  };
  while (state.requests.size() >= kRequestsKept) {
    const auto spare = std::ranges::find_if(state.requests, is_shown);
    if (spare == state.requests.end()) break;
    state.requests.erase(spare);
  }
  TakenRequest taken{.request = request, .started_at = observed.now};
  taken.request.created_at.reset();
  return state.requests.emplace_back(std::move(taken));
}

Event Conclude(const Observed& observed, TakenRequest& taken, Outcome outcome,
               const std::string& message) {
  taken.outcome = outcome;
  taken.finished_at = observed.now;
  taken.message = message;
  return {fmt::format("Operation{}", Name(outcome)),
          fmt::format("{} {}: {}", Name(taken.request.type), taken.request.name, message),
          /*warning=*/outcome != Outcome::kSucceeded};
}

}  // namespace

const TakenRequest* Running(const State& state) { return RunningIn(state); }

const TakenRequest* Running(const State& state, RequestType type) {
  const TakenRequest* running = Running(state);
  return running != nullptr && running->request.type == type ? running : nullptr;
}

const TakenRequest* FindTaken(const State& state, const std::string& uid) {
  return FindBy(state.requests, uid, [](const TakenRequest& taken) { return taken.request.uid; });
}

SaveState BeginRequest(const Observed& observed, State state, const Request& request) {
  if (Raw(request.cluster_id) != 0 && request.cluster_id != observed.state->cluster_id) {
    return RefuseOtherCluster(observed, request);
  }
  const std::string title = fmt::format("{} {}", Name(request.type), request.name);
  if (TakenRequest* running = RunningIn(state)) {
    Conclude(observed, *running, Outcome::kFailed, title + " took its place");
  }
  Record(observed, state, request);
  return {state, Event{"OperationStarted", title + " has begun"}};
}

SaveState RefuseRequest(const Observed& observed, State state, const Request& request,
                        const std::string& why) {
  const Event event = Conclude(observed, Record(observed, state, request), Outcome::kRefused, why);
  return {state, event};
}

SaveState RefuseOtherCluster(const Observed& observed, const Request& request) {
  return RefuseRequest(
      observed, *observed.state, request,
      fmt::format("it is for cluster id {}, but {} now has {}, so it is not run. Each recovery "
                  "and restore changes the id, so this one may have run already",
                  Hex(Raw(request.cluster_id)), observed.cluster.name,
                  Hex(Raw(observed.state->cluster_id))));
}

SaveState EndRequest(const Observed& observed, State state, Outcome outcome,
                     const std::string& message) {
  const Event event = Conclude(observed, *RunningIn(state), outcome, message);
  return {state, event};
}

std::string AskedFor(const TakenRequest& taken) {
  return fmt::format("QuorateOperation {} asks for it", taken.request.name);
}

void NoteStep(const Observed& observed, SaveState& save) {
  TakenRequest* running = RunningIn(save.state);
  if (running == nullptr || !save.event || save.event->reason == "OperationRefused") return;
  AppendKeeping(kRequestStepsKept, running->steps,
                {observed.now, save.event->reason, save.event->message});
}

std::optional<Step> TakeUpRequest(const Observed& observed) {
  if (Running(*observed.state) != nullptr) return std::nullopt;
  for (const Request& request : observed.requests) {
    if (FindTaken(*observed.state, request.uid) != nullptr) continue;
    return BeginRequest(observed, *observed.state, request);
  }
  return std::nullopt;
}

}  // namespace quorate::plan
