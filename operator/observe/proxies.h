#pragma once

#include "operator/model/step.h"
#include "operator/observe/view.h"

namespace quorate::observe {

// Fills in Observed::proxies. The view must have a state.
void ObserveProxies(View& view);

const kube::Kind& KindOf(model::ProxyPart part);
// The proxies' object of this kind, or null.
kube::Object FindProxyPart(const kube::Kind& kind, const View& view);
// The object as it should be. The view must have a state.
kube::Json WantedProxyPart(model::ProxyPart part, const View& view);

}  // namespace quorate::observe
