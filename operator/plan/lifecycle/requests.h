// QuorateOperations. The oldest waiting request is accepted once the operator has no membership
// change of its own to make. It is recorded in the state, so that it runs only once.
//
// To add a type of request, add a rule below AcceptRequest that does nothing unless
// RunningRequest(state, type), and that ends with EndRequest. The next request waits until then.
// Meanwhile the Event of every saved state becomes one of the request's steps.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// The running request, or null. The second form also gives null for a request of another type.
const RequestRecord* RunningRequest(const State& state);
const RequestRecord* RunningRequest(const State& state, RequestType type);

// The oldest request that waits. Null if there is none, or while another request is running.
const Request* NextRequest(const WithState& cluster);

// The record of the request with this UID, or null if the request is still waiting.
const RequestRecord* FindRequestRecord(const State& state, const std::string& uid);

// Records `request` in `state` as running, or as refused if it names another cluster id. Any other
// running request fails.
SaveState BeginRequest(const WithState& cluster, State state, const Request& request);

// Records `request` in `state` as refused, without disturbing a running request.
SaveState RefuseRequest(const Observed& observed, State state, const Request& request,
                        const std::string& why);
SaveState RefuseOtherCluster(const WithState& cluster, const Request& request);

// Ends the running request in `state`, which may carry other changes too. The message of a refusal
// or a failure names the cause and the remedy.
SaveState EndRequest(const Observed& observed, State state, Outcome outcome,
                     const std::string& message);

// The reason to give for work that is done on request.
std::string AskedFor(const RequestRecord& record);

// Adds the step's Event, if any, to the steps of the running request.
void NoteStep(const Observed& observed, SaveState& save);

// ---- Rules

std::optional<Step> AcceptRequest(const Idle& cluster);

}  // namespace quorate::plan
