#include "operator/act/proxies.h"

#include "operator/observe/proxies.h"
#include "operator/render/proxy.h"
#include "operator/resources/fields.h"

namespace quorate::act {

using namespace resources;

absl::Status Execute(const model::SetProxyPart& step, const observe::View& view,
                     io::ObjectClient& client) {
  const kube::Kind& kind = observe::KindOf(step.part);
  const kube::Object seen = observe::FindProxyPart(kind, view);
  if (!step.present) return client.Delete(kind, kube::KeyOf(*seen).name, kube::UidOf(*seen));
  const Json wanted = observe::WantedProxyPart(step.part, view);
  return seen ? client.Patch(kind, *seen, render::ProxyPatch(*seen, wanted))
              : client.Create(kind, wanted);
}

}  // namespace quorate::act
