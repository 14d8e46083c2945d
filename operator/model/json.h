// The resource, the state and the status as Kubernetes stores them.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "member/common/base/status.h"
#include "operator/model/spec.h"
#include "operator/model/state.h"
#include "operator/model/status.h"

namespace quorate::model {

using Json = nlohmann::json;

// Fails only on what the CRD's schema would have refused.
absl::StatusOr<Cluster> ReadCluster(const Json& resource);

std::string WriteState(const State& state);
// Refuses text that is damaged, or that a newer operator wrote in a format of its own.
absl::StatusOr<State> ReadState(std::string_view text);

// The status for `resource`. A condition whose status is unchanged keeps its lastTransitionTime, so
// the result equals the resource's present status unless something has changed.
Json WriteStatus(const Status& status, const Json& resource, Time now);

}  // namespace quorate::model
