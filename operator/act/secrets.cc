#include "operator/act/secrets.h"

#include <nlohmann/json.hpp>

#include "operator/observe/security.h"
#include "operator/render/objects.h"
#include "operator/render/user_secret.h"
#include "operator/resources/fields.h"

namespace quorate::act {
namespace {

using namespace resources;
using render::SecretData;

// `metadata` is a merge patch.
absl::Status WriteData(const std::string& name, const absl::StatusOr<SecretData>& data,
                       const Json& metadata, const observe::View& view, io::ObjectClient& client) {
  if (!data.ok()) return data.status();
  const kube::Object seen = view.objects.Find(kube::kSecret, name);
  Json secret = render::Secret(view.observed.cluster, *view.observed.state, name, *data);
  secret.merge_patch(metadata);
  for (const auto& [key, value] : *data) {
    if (value.empty()) secret["data"].erase(key);
  }
  if (!seen) return client.Create(kube::kSecret, secret);
  Json patch = render::WithoutTemplate(*seen);
  patch.merge_patch(secret);
  for (const auto& [key, value] : *data) {
    if (value.empty()) patch["data"][key] = nullptr;
  }
  return client.Patch(kube::kSecret, *seen, patch);
}

}  // namespace

absl::Status WriteSecret(const model::Ensure& step, const observe::View& view,
                         io::ObjectClient& client) {
  const model::Observed& observed = view.observed;
  const model::DeclaredUser* user = model::Find(observed.security.users, step.user);
  const Json metadata = user != nullptr
                            ? render::UserSecret(observed.cluster, *observed.state, *user)
                            : Json::object();
  return WriteData(step.name, view.secrets->Wanted(step), metadata, view, client);
}

absl::Status Execute(const model::Rotate& step, const observe::View& view,
                     io::ObjectClient& client) {
  const access::CaSecrets& cas = view.secrets->ca_secrets();
  return WriteData(cas.SecretOf(step.trust_root), cas.After(step), Json::object(), view, client);
}

absl::Status Execute(const model::RefreshPod& step, const observe::View& view,
                     io::ObjectClient& client) {
  const Json patch = WithStamp({{"metadata", {{"name", step.name}}}}, view);
  return client.Patch(kube::kPod, *view.objects.Find(kube::kPod, step.name), patch);
}

absl::Status Execute(const model::NewRootPassword& step, const observe::View& view,
                     io::ObjectClient& client) {
  Json metadata;
  metadata["metadata"]["annotations"][observe::kPasswordRequestAnnotation] = step.request;
  return WriteData(RootSecretName(view.observed.cluster), view.secrets->RootWithNewPassword(),
                   metadata, view, client);
}

Json WithStamp(Json pod, const observe::View& view) {
  const auto* files = model::Find(view.observed.security.files, kube::KeyOf(pod).name);
  if (files != nullptr) pod["metadata"]["annotations"][observe::kStampAnnotation] = files->stamp;
  return pod;
}

}  // namespace quorate::act
