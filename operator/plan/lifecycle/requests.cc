#include "operator/plan/lifecycle/requests.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// The state must not outgrow its ConfigMap.
constexpr size_t kRequestsKept = 10;
constexpr size_t kRequestStepsKept = 40;

template <typename AnyState>
auto* RunningRequestIn(AnyState& state) {
  return FindBy(state.requests, Outcome::kRunning, &RequestRecord::outcome);
}

// A record is dropped only once its resource shows the outcome, which keeps the request from
// running again.
RequestRecord& Record(const Observed& observed, State& state, const Request& request) {
  const auto is_shown = [&](const RequestRecord& record) {
    return record.outcome != Outcome::kRunning &&
           std::ranges::count(observed.requests, record.request.uid, &Request::uid) == 0;
  };
  while (state.requests.size() >= kRequestsKept) {
    const auto spare = std::ranges::find_if(state.requests, is_shown);
    if (spare == state.requests.end()) break;
    state.requests.erase(spare);
  }
  RequestRecord record{.request = request, .started_at = observed.now};
  record.request.created_at.reset();
  return state.requests.emplace_back(std::move(record));
}

Event Conclude(const Observed& observed, RequestRecord& record, Outcome outcome,
               const std::string& message) {
  record.outcome = outcome;
  record.finished_at = observed.now;
  record.message = message;
  return {fmt::format("Operation{}", Name(outcome)),
          fmt::format("{} {}: {}", Name(record.request.type), record.request.name, message),
          /*warning=*/outcome != Outcome::kSucceeded};
}

}  // namespace

const RequestRecord* RunningRequest(const State& state) { return RunningRequestIn(state); }

const RequestRecord* RunningRequest(const State& state, RequestType type) {
  const RequestRecord* running = RunningRequest(state);
  return running != nullptr && running->request.type == type ? running : nullptr;
}

const RequestRecord* FindRequestRecord(const State& state, const std::string& uid) {
  return FindBy(state.requests, uid,
                [](const RequestRecord& record) { return record.request.uid; });
}

SaveState BeginRequest(const WithState& cluster, State state, const Request& request) {
  if (Raw(request.cluster_id) != 0 && request.cluster_id != cluster.state().cluster_id) {
    return RefuseOtherCluster(cluster, request);
  }
  const std::string title = fmt::format("{} {}", Name(request.type), request.name);
  if (RequestRecord* running = RunningRequestIn(state)) {
    Conclude(cluster, *running, Outcome::kFailed, title + " took its place");
  }
  Record(cluster, state, request);
  return {state, Event{"OperationStarted", title + " has begun"}};
}

SaveState RefuseRequest(const Observed& observed, State state, const Request& request,
                        const std::string& why) {
  const Event event = Conclude(observed, Record(observed, state, request), Outcome::kRefused, why);
  return {state, event};
}

SaveState RefuseOtherCluster(const WithState& cluster, const Request& request) {
  return RefuseRequest(
      cluster, cluster.state(), request,
      fmt::format("it is for cluster id {}, but {} now has {}, so it is not run. Each recovery "
                  "and restore changes the id, so this one may have run already",
                  Hex(Raw(request.cluster_id)), cluster.resource().name,
                  Hex(Raw(cluster.state().cluster_id))));
}

SaveState EndRequest(const Observed& observed, State state, Outcome outcome,
                     const std::string& message) {
  const Event event = Conclude(observed, *RunningRequestIn(state), outcome, message);
  return {state, event};
}

std::string AskedFor(const RequestRecord& record) {
  return fmt::format("QuorateOperation {} asks for it", record.request.name);
}

void NoteStep(const Observed& observed, SaveState& save) {
  RequestRecord* running = RunningRequestIn(save.state);
  if (running == nullptr || !save.event || save.event->reason == "OperationRefused") return;
  AppendBounded(kRequestStepsKept, running->steps,
                {observed.now, save.event->reason, save.event->message});
}

const Request* NextRequest(const WithState& cluster) {
  if (RunningRequest(cluster.state()) != nullptr) return nullptr;
  for (const Request& request : cluster.observed().requests) {
    if (FindRequestRecord(cluster.state(), request.uid) == nullptr) return &request;
  }
  return nullptr;
}

std::optional<Step> AcceptRequest(const Idle& cluster) {
  const Request* request = NextRequest(cluster);
  if (request == nullptr) return std::nullopt;
  return BeginRequest(cluster, cluster.state(), *request);
}

}  // namespace quorate::plan
