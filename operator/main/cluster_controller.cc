#include "operator/main/cluster_controller.h"

#include <fmt/format.h>

#include <utility>

#include "operator/kube/backoff.h"

namespace quorate::main {
namespace {

kube::Client GuardedClient(const Environment& environment, std::stop_token stop) {
  kube::ClientOptions options = environment.client.options();
  options.may_write = environment.may_act;
  options.stop = std::move(stop);
  return environment.client.With(std::move(options));
}

}  // namespace

ClusterController::ClusterController(const Environment& environment, const kube::Key& key,
                                     const std::string& uid, std::stop_token stop,
                                     std::function<void()> wake)
    : environment_(environment),
      stop_(std::move(stop)),
      objects_(GuardedClient(environment, stop_), environment.caches, key),
      members_(environment.dispatcher, environment.clock, std::move(wake)),
      archive_results_(environment.clock),
      observer_(key.name, uid,
                {environment.caches, objects_, members_, archive_results_, environment.clock,
                 environment.defaults, *environment.full_passes, stop_}),
      actor_(key, uid,
             {observer_, objects_, members_, archive_results_, environment.events,
              environment.may_act}),
      reconciler_(observer_, actor_, environment.clock, random_,
                  {.cluster = fmt::format("{}/{}", key.ns, key.name),
                   .backoff = kube::Backoff,
                   .admit_full_pass = [this](const auto& pass) { AdmitFullPass(pass); }}) {}

void ClusterController::AdmitFullPass(const std::function<void()>& pass) {
  if (!std::exchange(warmed_up_, true))
    environment_.warm_ups->Run(stop_, [this] { observer_.WarmUp(); });
  environment_.full_passes->Run(stop_, pass);
}

}  // namespace quorate::main
