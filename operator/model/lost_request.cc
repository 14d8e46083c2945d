#include "operator/model/lost_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "operator/model/json_fields.h"
#include "operator/model/names.h"
#include "operator/model/request_json.h"

namespace quorate::model {
namespace {

std::string Effect(const Json& resource, const State& state) {
  const absl::StatusOr<Request> request = ReadRequest(resource);
  const bool replaces_data = request.ok() && (request->type == RequestType::kRestore ||
                                              request->type == RequestType::kRecoverQuorum);
  if (!replaces_data) return "It may be partly done; create it again if you still want it";
  if (request->cluster_id == state.cluster_id) {
    return "The cluster id is the same, so the data was not replaced; create it again if you still "
           "want it";
  }
  return fmt::format(
      "The cluster id has changed from {} to {}, so the data may have been replaced; check it "
      "before you try again",
      Hex(Raw(request->cluster_id)), Hex(Raw(state.cluster_id)));
}

}  // namespace

bool IsLostRequest(const Json& resource, const Observed& observed) {
  if (TextAt(resource, "/status/phase") != Name(Outcome::kRunning)) return false;
  const std::string uid = TextAt(resource, "/metadata/uid");
  const auto is_its_record = [&](const RequestRecord& record) { return record.request.uid == uid; };
  return !observed.state || std::ranges::none_of(observed.state->requests, is_its_record);
}

Json WriteLostRequestStatus(const Json& resource, const Observed& observed) {
  Json status = resource.at("status");
  if (!observed.state) return status;
  const std::string message =
      fmt::format("it had begun when ConfigMap {} was lost, and is not continued. {}",
                  StateName(observed.cluster), Effect(resource, *observed.state));
  status.update(WritePhase("Failed", "Failed", message, resource, observed.now));
  status["finishedAt"] = WriteTime(observed.now);
  return status;
}

}  // namespace quorate::model
