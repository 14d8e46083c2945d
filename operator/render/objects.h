// The desired Kubernetes objects of a cluster. Each has every field that the operator owns, and no
// apiVersion or kind. No I/O.
#pragma once

#include <map>
#include <string>

#include "operator/model/step.h"
#include "operator/render/labels.h"

namespace quorate::render {

// The ConfigMap's only key.
inline constexpr char kStateKey[] = "state.json";

Json StateConfigMap(const model::Cluster& cluster, const model::State& state);
Json ServicePort(const char* name, int port);
Json ClientService(const model::Cluster& cluster, const model::State& state);
// As a patch.
Json SelectorOf(const Json& service);
// The merge patch that removes what an earlier spec put into that Service, which an apply would
// leave. Null if there is nothing.
Json ServiceRemovals(const Json& seen, const Json& wanted);
Json PeerService(const model::Cluster& cluster, const model::State& state);
Json DisruptionBudget(const model::Cluster& cluster, const model::State& state, int min_available);
Json Pvc(const model::Cluster& cluster, const model::State& state, const model::Member& member);

// A Secret's values, not yet in base64.
using SecretData = std::map<std::string, std::string>;

Json Secret(const model::Cluster& cluster, const model::State& state, const std::string& name,
            const SecretData& data);
SecretData ReadSecret(const Json& secret);

// Whether `actual` contains everything in `wanted`. Fields that the server or others have added are
// ignored, except in a selector.
bool Satisfies(const Json& actual, const Json& wanted);

}  // namespace quorate::render
