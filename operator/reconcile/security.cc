#include "operator/reconcile/security.h"

#include "operator/model/accounts_json.h"
#include "operator/reconcile/fields.h"
#include "operator/render/user_secret.h"

namespace quorate::reconcile {
namespace {

using render::SecretData;

// It is also the longest that a cluster goes without a full pass.
constexpr std::chrono::minutes kSecretsForesight{5};
constexpr char kStampAnnotation[] = "quorate.io/certificates";
constexpr char kPasswordRequestAnnotation[] = "quorate.io/password-request";

// Its shared watches need to read every key, and it needs nothing else.
void DeclareProxy(const model::Cluster& cluster, model::Security& security) {
  security.roles[model::kProxyUser] = {{model::PrefixSpan(""), model::Rights::kRead}};
  security.users[model::kProxyUser] = {
      .name = model::kProxyUser, .roles = {model::kProxyUser}, .secret = ProxyName(cluster)};
}

void ObserveDeclared(const Snapshot& snapshot, model::Observed& observed) {
  model::Security& security = observed.security;
  for (const auto& [name, role] : snapshot.All(kRole)) {
    if (!IsTerminating(*role)) security.roles[name] = model::ReadPermissions(*role);
  }
  for (const auto& [name, user] : snapshot.All(kUser)) {
    if (!IsTerminating(*user)) security.users[name] = model::ReadUser(*user);
  }
  if (observed.cluster.spec.proxy_replicas > 0) DeclareProxy(observed.cluster, security);
  for (const auto& [name, secret] : snapshot.All(kube::kSecret)) {
    const std::string user = render::UserOfSecret(*secret);
    if (user.empty() || user == model::kRoot || IsSecretName(observed.cluster, name)) continue;
    if (IsTerminating(*secret)) continue;
    security.user_secrets[name] = {.uid = kube::UidOf(*secret), .user = user};
  }
}

// The names that users want for their Secrets, and do not have.
std::set<std::string> UnheldNames(const model::Security& security) {
  std::set<std::string> names;
  for (const auto& [name, user] : security.users) {
    if (!security.user_secrets.contains(user.secret)) names.insert(user.secret);
  }
  return names;
}

void ObserveTakenNames(const access::SuppliedSecrets& given, model::Observed& observed) {
  model::Security& security = observed.security;
  for (const auto& [name, user] : security.users) {
    const model::UserSecret* secret = model::Find(security.user_secrets, user.secret);
    const bool reserved = IsSecretName(observed.cluster, user.secret) ||
                          (user.secret == ProxyName(observed.cluster) && name != model::kProxyUser);
    const bool taken = secret != nullptr
                           ? secret->user != name
                           : given.contains(user.secret) && given.at(user.secret).ok();
    if (!reserved && !taken) continue;
    const model::Problem problem{
        "SecretTaken",
        fmt::format(
            "Secret {} is not this user's, and is left alone; {}", user.secret,
            user.uid.empty() ? "delete it" : "set spec.secretTemplate.name to a free name")};
    security.user_problems[name] = problem;
    if (user.uid.empty()) security.problems.push_back(problem);
  }
}

std::unique_ptr<access::Secrets> Assessed(model::Observed& observed,
                                          const model::ByName<SecretData>& existing,
                                          const access::SuppliedSecrets& given) {
  auto secrets = std::make_unique<access::Secrets>(observed, existing, given);
  secrets->Assess(observed);
  return secrets;
}

void ObserveMetadata(const Snapshot& snapshot, model::Observed& observed) {
  model::Security& security = observed.security;
  for (auto& [member, files] : security.files) {
    const kube::Object pod = snapshot.Find(kube::kPod, member);
    if (pod) files.pod_stamp = Annotation(*pod, kStampAnnotation);
  }
  if (const kube::Object root = snapshot.Find(kube::kSecret, RootSecretName(observed.cluster))) {
    security.password_request = Annotation(*root, kPasswordRequestAnnotation);
  }
  for (auto& [name, secret] : security.user_secrets) {
    if (!secret.current) continue;
    secret.current = render::Satisfies(
        *snapshot.Find(kube::kSecret, name),
        render::UserSecret(observed.cluster, *observed.state, security.users.at(secret.user)));
  }
}

// `metadata` is a merge patch.
absl::Status WriteData(const std::string& name, const absl::StatusOr<SecretData>& data,
                       const Json& metadata, const View& view, Store& store) {
  if (!data.ok()) return data.status();
  const kube::Object seen = view.snapshot.Find(kube::kSecret, name);
  Json secret = render::Secret(view.observed.cluster, *view.observed.state, name, *data);
  secret.merge_patch(metadata);
  for (const auto& [key, value] : *data) {
    if (value.empty()) secret["data"].erase(key);
  }
  if (!seen) return store.Create(kube::kSecret, secret);
  Json patch = render::WithoutTemplate(*seen);
  patch.merge_patch(secret);
  for (const auto& [key, value] : *data) {
    if (value.empty()) patch["data"][key] = nullptr;
  }
  return store.Patch(kube::kSecret, *seen, patch);
}

}  // namespace

void ObserveSecurity(View& view, const Store& store, SecretReader& reader, Instant now) {
  model::Observed& observed = view.observed;
  ObserveDeclared(view.snapshot, observed);
  std::set<std::string> names = access::ReferencedSecrets(observed);
  names.merge(UnheldNames(observed.security));
  const access::SuppliedSecrets given = reader.Read(names, store, now);
  ObserveTakenNames(given, observed);

  model::ByName<SecretData> existing;
  for (const auto& [name, secret] : view.snapshot.All(kube::kSecret)) {
    existing[name] = render::ReadSecret(*secret);
  }
  const auto later = std::make_unique<model::Observed>(observed);
  later->now += kSecretsForesight;
  view.secrets = Assessed(observed, existing, given);
  // A certificate is good for one stretch of time, so what holds at both ends holds in between.
  Assessed(*later, existing, given);
  if (later->security == observed.security && later->secrets == observed.secrets) {
    view.secrets_steady_until = later->now;
  }
  ObserveMetadata(view.snapshot, observed);
}

absl::Status WriteSecret(const model::Ensure& step, const View& view, Store& store) {
  const model::Observed& observed = view.observed;
  const model::DeclaredUser* user = model::Find(observed.security.users, step.user);
  const Json metadata = user != nullptr
                            ? render::UserSecret(observed.cluster, *observed.state, *user)
                            : Json::object();
  return WriteData(step.name, view.secrets->Wanted(step), metadata, view, store);
}

absl::Status CarryOut(const model::Rotate& step, const View& view, Store& store) {
  const access::CaSecrets& cas = view.secrets->ca_secrets();
  return WriteData(cas.SecretOf(step.trust_root), cas.After(step), Json::object(), view, store);
}

absl::Status CarryOut(const model::RefreshPod& step, const View& view, Store& store) {
  const Json patch = WithStamp({{"metadata", {{"name", step.name}}}}, view);
  return store.Patch(kube::kPod, *view.snapshot.Find(kube::kPod, step.name), patch);
}

absl::Status CarryOut(const model::NewRootPassword& step, const View& view, Store& store) {
  Json metadata;
  metadata["metadata"]["annotations"][kPasswordRequestAnnotation] = step.request;
  return WriteData(RootSecretName(view.observed.cluster), view.secrets->RootWithNewPassword(),
                   metadata, view, store);
}

Json WithStamp(Json pod, const View& view) {
  const auto* files = model::Find(view.observed.security.files, kube::KeyOf(pod).name);
  if (files != nullptr) pod["metadata"]["annotations"][kStampAnnotation] = files->stamp;
  return pod;
}

}  // namespace quorate::reconcile
