#include "operator/observe/security.h"

#include "operator/model/accounts_json.h"
#include "operator/render/user_secret.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::observe {
namespace {

using namespace resources;
using render::SecretData;

// This is also the longest time between two full passes.
constexpr std::chrono::minutes kSecretsLookahead{5};

// The proxy's shared watches must read every key. The proxy needs no other permission.
void DeclareProxy(const model::Cluster& cluster, model::Security& security) {
  security.roles[model::kProxyUser] = {{model::PrefixSpan(""), model::Rights::kRead}};
  security.users[model::kProxyUser] = {
      .name = model::kProxyUser, .roles = {model::kProxyUser}, .secret = ProxyName(cluster)};
}

void ObserveDeclared(const io::ObjectSet& objects, model::Observed& observed) {
  model::Security& security = observed.security;
  for (const auto& [name, role] : objects.All(kRole)) {
    if (!IsTerminating(*role)) security.roles[name] = model::ReadPermissions(*role);
  }
  for (const auto& [name, user] : objects.All(kUser)) {
    if (!IsTerminating(*user)) security.users[name] = model::ReadUser(*user);
  }
  for (const auto& [name, quota] : objects.All(kQuota)) {
    if (!IsTerminating(*quota)) security.quotas[name] = model::ReadQuota(*quota);
  }
  if (observed.cluster.spec.proxy_replicas > 0) DeclareProxy(observed.cluster, security);
  for (const auto& [name, secret] : objects.All(kube::kSecret)) {
    const std::string user = render::UserOfSecret(*secret);
    if (user.empty() || user == model::kRoot || IsSecretName(observed.cluster, name)) continue;
    if (IsTerminating(*secret)) continue;
    security.user_secrets[name] = {.uid = kube::UidOf(*secret), .user = user};
  }
}

// The names of the Secrets that declared users should have, but do not have yet.
std::set<std::string> MissingUserSecrets(const model::Security& security) {
  std::set<std::string> names;
  for (const auto& [name, user] : security.users) {
    if (!security.user_secrets.contains(user.secret)) names.insert(user.secret);
  }
  return names;
}

void ObserveTakenNames(const access::SuppliedSecrets& supplied, model::Observed& observed) {
  model::Security& security = observed.security;
  for (const auto& [name, user] : security.users) {
    const model::UserSecret* secret = model::Find(security.user_secrets, user.secret);
    const bool reserved = IsSecretName(observed.cluster, user.secret) ||
                          (user.secret == ProxyName(observed.cluster) && name != model::kProxyUser);
    const bool taken = secret != nullptr
                           ? secret->user != name
                           : supplied.contains(user.secret) && supplied.at(user.secret).ok();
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
                                          const access::SuppliedSecrets& supplied) {
  auto secrets = std::make_unique<access::Secrets>(observed, existing, supplied);
  secrets->Assess(observed);
  return secrets;
}

void ObserveMetadata(const io::ObjectSet& objects, model::Observed& observed) {
  model::Security& security = observed.security;
  for (auto& [member, files] : security.files) {
    const kube::Object pod = objects.Find(kube::kPod, member);
    if (pod) files.pod_stamp = Annotation(*pod, kStampAnnotation);
  }
  if (const kube::Object root = objects.Find(kube::kSecret, RootSecretName(observed.cluster))) {
    security.password_request = Annotation(*root, kPasswordRequestAnnotation);
  }
  for (auto& [name, secret] : security.user_secrets) {
    if (!secret.current) continue;
    secret.current = render::Satisfies(
        *objects.Find(kube::kSecret, name),
        render::UserSecret(observed.cluster, *observed.state, security.users.at(secret.user)));
  }
}

}  // namespace

void ObserveSecurity(View& view, const io::ObjectClient& client, SecretReader& reader,
                     Instant now) {
  model::Observed& observed = view.observed;
  ObserveDeclared(view.objects, observed);
  std::set<std::string> names = access::ReferencedSecrets(observed);
  names.merge(MissingUserSecrets(observed.security));
  const access::SuppliedSecrets supplied = reader.Read(names, client, now);
  ObserveTakenNames(supplied, observed);

  model::ByName<SecretData> existing;
  for (const auto& [name, secret] : view.objects.All(kube::kSecret)) {
    existing[name] = render::ReadSecret(*secret);
  }
  const auto later = std::make_unique<model::Observed>(observed);
  later->now += kSecretsLookahead;
  view.secrets = Assessed(observed, existing, supplied);
  // A certificate is valid for one interval, so what is true at both times is true between them.
  Assessed(*later, existing, supplied);
  if (later->security == observed.security && later->secrets == observed.secrets) {
    view.secrets_valid_until = later->now;
  }
  ObserveMetadata(view.objects, observed);
}

}  // namespace quorate::observe
