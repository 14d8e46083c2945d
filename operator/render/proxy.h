// The proxies of spec.proxy. Neither their pods nor their selector names the cluster id or a
// member, so no replacement or recovery restarts them.
#pragma once

#include <string>

#include "operator/render/labels.h"

namespace quorate::render {

Json ProxyService(const model::Cluster& cluster, const model::State& state);

// `endpoints` is the URL that the Secret NAME-proxy gives. The annotation kSettingsAnnotation is a
// digest of the pods' template, which Kubernetes does not keep as it was written.
Json ProxyDeployment(const model::Cluster& cluster, const model::State& state,
                     const std::string& endpoints);

// The merge patch that turns `seen` into `wanted`, which is the Service or the Deployment above.
Json ProxyPatch(const Json& seen, const Json& wanted);

}  // namespace quorate::render
